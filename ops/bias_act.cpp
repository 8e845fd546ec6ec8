// The forward pass, the backward pass and the backward pass of that are one launch each.
#include "ops/bias_act.h"

#include "ops/dispatch.h"
#include "ops/pointwise.h"
#include "ops/reference.h"

namespace topgan::ops {
namespace {

// The tensors of a call: first the terms, by BiasActTerm, and then these. A backward pass has the last two.
enum Operand : uint8_t { kX = kToRgb + 1, kNoiseImage, kAddend, kDy, kDrgb, kOperandCount };

Tensors operands_of(const at::Tensor& x, const BiasActTerms& terms, const at::Tensor& to_rgb) {
  return {terms.bias, terms.scale, terms.noise_strength, terms.output_scale,
          to_rgb,     x,           terms.noise,          terms.addend,
          {},         {}};
}

bool is_styled(const Tensors& operands) {
  return operands[kInputScale].defined() || operands[kNoiseImage].defined() ||
         operands[kOutputScale].defined() || operands[kToRgb].defined();
}

bool wants_a_term(const std::vector<bool>& wanted) {
  return std::any_of(wanted.begin(), wanted.begin() + kX, std::identity());
}

// `direction` is for a double backward: the gradients of the gradients of x and of the terms.
PointwiseResults launch_formula(Formula formula, const Tensors& operands, const Activation& activation,
                                const PointwiseOutputs& wanted, const Tensors& direction = {},
                                const Upfirdn2d& branch = {}) {
  const at::NoGradGuard no_grad;
  const at::Tensor& x = operands[kX];
  const at::Tensor& to_rgb = operands[kToRgb];
  KernelOperands addresses(x, x.scalar_type());
  Pointwise args{
      .formula = formula,
      .colours = to_rgb.defined() ? static_cast<int>(to_rgb.size(1)) : 0,
      .term_count = to_rgb.defined() ? kAllTerms : (is_styled(operands) ? kStyleTerms : kBiasTerms),
      .slopes = slopes_of(activation),
      .inputs = {addresses.image(x), addresses.image(operands[formula == Formula::kBiasAct ? kAddend : kDy])},
      .rgb_input = addresses.rgb(operands[kDrgb]),
      .noise = addresses.noise(operands[kNoiseImage]),
      .branch = branch};
  addresses.style_terms(operands, /*are_gradients=*/false, args.terms);
  addresses.colour_terms(to_rgb, args.terms + kToRgb);
  if (!direction.empty()) {
    args.inputs[2] = addresses.image(direction[kX]);
    addresses.style_terms(direction, /*are_gradients=*/true, args.terms + kAllTerms);
    addresses.colour_terms(direction[kToRgb], args.terms + kAllTerms + kToRgb);
  }
  return launch_pointwise(args, x.sizes(), x.options(), wanted);
}

// By operand. `sums` is undefined if no term's gradient is wanted.
Tensors term_gradients(const at::Tensor& sums, const Tensors& operands, const std::vector<bool>& wanted) {
  Tensors gradients(kOperandCount);
  if (!sums.defined()) return gradients;
  if (!is_styled(operands) && operands[kBias].dim() == 1) {
    gradients[kBias] = sums.flatten(0, 2).sum(0);
    return gradients;
  }
  const at::Tensor per_sample = sums.size(1) == 1 ? sums.squeeze(1) : sums.sum(1);
  for (int term = 0; term <= kToRgb; ++term) {
    if (!wanted[term]) continue;
    const at::Tensor rows =
        term == kToRgb ? per_sample.narrow(1, kToRgb, operands[kToRgb].size(1)) : per_sample.select(1, term);
    gradients[term] = operands[term].dim() == 1 ? rows.sum(0) : rows.detach();
  }
  return gradients;
}

Tensors double_backward(const BackwardCall& call, const Activation& activation) {
  TORCH_CHECK(!at::GradMode::is_enabled(), "bias_act has no third derivative");
  // With only a bias, nothing but the slope depends on x, and that is piecewise constant.
  const bool styled = is_styled(call.saved);
  const PointwiseResults results = launch_formula(
      Formula::kBiasActDoubleBackward, call.saved, activation,
      {call.wanted[kDy], styled && call.wanted[kX], call.wanted[kDrgb], styled && wants_a_term(call.wanted)},
      call.gradients);
  Tensors gradients = term_gradients(results.sums, call.saved, call.wanted);
  gradients[kDy] = results.first;
  gradients[kX] = results.second;
  gradients[kDrgb] = results.rgb;
  return gradients;
}

// The wanted gradients of x and of the terms, by operand.
Tensors first_backward(Tensors operands, const std::vector<bool>& wanted, const Activation& activation) {
  const PointwiseResults results = launch_formula(Formula::kBiasActBackward, operands, activation,
                                                  {.first = wanted[kX], .sums = wants_a_term(wanted)});
  Tensors gradients = term_gradients(results.sums, operands, wanted);
  gradients[kX] = results.first;
  Tensors saved = operands;
  if (!is_styled(operands)) saved[kDy] = operands[kX] = operands[kBias] = at::Tensor();
  return with_backward(operands, gradients, saved,
                       [activation](const BackwardCall& call) { return double_backward(call, activation); });
}

Tensors backward(const BackwardCall& call, const Activation& activation, const Upfirdn2d& branch = {}) {
  Tensors given = call.saved;
  given[kDy] = call.gradients[0];
  given[kDrgb] = call.gradients[1];
  if (branch.x == nullptr) {
    Tensors gradients = first_backward(given, call.wanted, activation);
    gradients[kAddend] = call.gradients[0];
    return gradients;
  }
  const PointwiseResults results = launch_formula(
      Formula::kBiasActBackward, given, activation,
      {.first = call.wanted[kX], .second = call.wanted[kAddend], .sums = wants_a_term(call.wanted)}, {},
      branch);
  Tensors gradients = term_gradients(results.sums, given, call.wanted);
  gradients[kX] = results.first;
  gradients[kAddend] = results.second;
  return gradients;
}

Tensors without_addend(Tensors operands) {
  operands[kAddend].reset();
  return operands;
}

Tensors with_first_backward(const Tensors& operands, Tensors outputs, const Activation& activation) {
  return with_backward(operands, std::move(outputs), without_addend(operands),
                       [activation](const BackwardCall& call) { return backward(call, activation); });
}

// The kernels give no gradient of the noise, which only the projector needs.
FeaturesAndRgb with_plain_noise(const at::Tensor& x, BiasActTerms terms, const Activation& activation,
                                const at::Tensor& to_rgb) {
  const at::Tensor noise = terms.noise_strength.defined()
                               ? terms.noise * terms.noise_strength.unsqueeze(-1).unsqueeze(-1)
                               : terms.noise;
  const at::Tensor noisy =
      bias_act(x, {.scale = terms.scale, .addend = noise.to(x.scalar_type()).expand_as(x)});
  terms.scale = terms.noise = terms.noise_strength = at::Tensor();
  return to_rgb.defined() ? bias_act_to_rgb(noisy, terms, activation, to_rgb)
                          : FeaturesAndRgb{bias_act(noisy, terms, activation)};
}

FeaturesAndRgb bias_act_outputs(const at::Tensor& x, const BiasActTerms& terms, const Activation& activation,
                                const at::Tensor& to_rgb) {
  check_bias_act_terms(x.sizes(), terms);
  if (uses_reference() || !has_kernel(activation) || (to_rgb.defined() && to_rgb.size(1) > kMaxColours))
    return reference::bias_act(x, terms, activation, to_rgb);
  if (needs_backward({terms.noise})) return with_plain_noise(x, terms, activation, to_rgb);
  const Tensors operands = operands_of(x, terms, to_rgb);
  const PointwiseResults results =
      launch_formula(Formula::kBiasAct, operands, activation,
                     {.first = !to_rgb.defined() || terms.output_scale.defined(), .rgb = to_rgb.defined()});
  const Tensors outputs = with_first_backward(operands, {results.first, results.rgb}, activation);
  return {outputs[0], outputs[1]};
}

}  // namespace

at::Tensor bias_act(const at::Tensor& x, const BiasActTerms& terms, const Activation& activation) {
  return bias_act_outputs(x, terms, activation, {}).features;
}

FeaturesAndRgb bias_act_to_rgb(const at::Tensor& x, const BiasActTerms& terms, const Activation& activation,
                               const at::Tensor& weight) {
  TORCH_CHECK(x.dim() == 4 && weight.dim() == 3 && weight.size(0) == x.size(0) && weight.size(2) == x.size(1),
              "bias_act: the toRGB weight for ", x.sizes(), " must be [N, colours, C], not ", weight.sizes());
  return bias_act_outputs(x, terms, activation, weight);
}

Branches bias_act_branches(const at::Tensor& x, const at::Tensor& bias, const at::Tensor& addend,
                           const Activation& activation, const std::optional<Downsampling>& downsampling) {
  const BiasActTerms terms{.bias = bias, .addend = addend};
  if (uses_reference() || !downsampling || !has_kernel(*downsampling) || !has_kernel(activation))
    return branches_of(bias_act(x, terms, activation), downsampling);
  check_bias_act_terms(x.sizes(), terms);
  const Tensors operands = operands_of(x, terms, {});
  const at::Tensor y = launch_formula(Formula::kBiasAct, operands, activation, {.first = true}).first;
  return with_branched_backward(operands, y, without_addend(operands), *downsampling,
                                [activation](const BackwardCall& call, const Upfirdn2d& branch) {
                                  return backward(call, activation, branch);
                                });
}

void check_bias_act_terms(at::IntArrayRef shape, const BiasActTerms& terms) {
  TORCH_CHECK(shape.size() == 2 || shape.size() == 4, "bias_act takes [N, C] or [N, C, H, W], not ", shape);
  const auto check = [&](const char* name, const at::Tensor& term, at::IntArrayRef expected) {
    TORCH_CHECK(term.sizes() == expected, "bias_act: the ", name, " for ", shape, " must be ", expected,
                ", not ", term.sizes());
  };
  for (const auto& [name, term] : {std::pair("bias", &terms.bias),
                                   {"scale", &terms.scale},
                                   {"noise strength", &terms.noise_strength},
                                   {"output scale", &terms.output_scale}}) {
    if (term->defined()) check(name, *term, term->dim() == 1 ? shape.slice(1, 1) : shape.slice(0, 2));
  }
  if (terms.addend.defined()) check("addend", terms.addend, shape);
  TORCH_CHECK(terms.noise.defined() ? shape.size() == 4 : !terms.noise_strength.defined(),
              "bias_act: noise needs an image, and a noise strength needs noise");
  if (!terms.noise.defined()) return;
  if (terms.noise.dim() == 2) return check("noise", terms.noise, shape.slice(2));
  check("noise", terms.noise, {shape[0], 1, shape[2], shape[3]});
}

at::Tensor as_bias_act(const at::Tensor& y, const at::Tensor& x, const BiasActTerms& terms,
                       const Activation& activation) {
  return with_first_backward(operands_of(x, terms, {}), {y, {}}, activation)[0];
}

at::Tensor activation_backward(const at::Tensor& dy, const at::Tensor& x, const at::Tensor& bias,
                               const Activation& activation) {
  Tensors operands = operands_of(x, {.bias = bias}, {});
  operands[kDy] = dy;
  std::vector<bool> wanted(kOperandCount);
  wanted[kX] = true;
  return first_backward(operands, wanted, activation)[kX];
}

}  // namespace topgan::ops
