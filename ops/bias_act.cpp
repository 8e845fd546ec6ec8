// The forward pass, the backward pass and the backward pass of that are one launch each.
#include "ops/bias_act.h"

#include "ops/bias_only.h"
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

bool has_only_a_bias(const BiasActTerms& terms) {
  return !terms.scale.defined() && !terms.noise.defined() && !terms.output_scale.defined();
}

bool wants_a_term(const std::vector<bool>& wanted) {
  return std::any_of(wanted.begin(), wanted.begin() + kX, std::identity());
}

// `direction` is for a double backward: the gradients of the gradients of x and of the terms.
PointwiseResults launch_formula(Formula formula, const Tensors& operands, const Activation& activation,
                                const PointwiseOutputs& wanted, const Tensors& direction = {}) {
  const at::NoGradGuard no_grad;
  const at::Tensor& x = operands[kX];
  const at::Tensor& to_rgb = operands[kToRgb];
  KernelOperands addresses(x, x.scalar_type());
  Pointwise args{
      .formula = formula,
      .colours = to_rgb.defined() ? static_cast<int>(to_rgb.size(1)) : 0,
      .term_count = to_rgb.defined() ? kAllTerms : kStyleTerms,
      .slopes = slopes_of(activation),
      .inputs = {addresses.image(x), addresses.image(operands[formula == Formula::kBiasAct ? kAddend : kDy])},
      .rgb_input = addresses.rgb(operands[kDrgb]),
      .noise = addresses.noise(operands[kNoiseImage])};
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
  const PointwiseResults results = launch_formula(
      Formula::kBiasActDoubleBackward, call.saved, activation,
      {call.wanted[kDy], call.wanted[kX], call.wanted[kDrgb], wants_a_term(call.wanted)}, call.gradients);
  Tensors gradients = term_gradients(results.sums, call.saved, call.wanted);
  gradients[kDy] = results.first;
  gradients[kX] = results.second;
  gradients[kDrgb] = results.rgb;
  return gradients;
}

// With a filter, x's gradient goes through it.
Tensors backward(const BackwardCall& call, const Activation& activation,
                 const std::optional<Fir>& filter = {}) {
  Tensors operands = call.saved;
  operands[kDy] = call.gradients[0];
  if (call.gradients.size() > 1) operands[kDrgb] = call.gradients[1];
  const PointwiseResults results = launch_formula(Formula::kBiasActBackward, operands, activation,
                                                  {.first = call.wanted[kX] && !filter,
                                                   .sums = wants_a_term(call.wanted),
                                                   .filter = filter ? &*filter : nullptr});
  Tensors gradients = term_gradients(results.sums, operands, call.wanted);
  gradients[kX] = filter ? results.filtered : results.first;
  gradients = with_backward(operands, gradients, operands, [activation, filter](BackwardCall second) {
    if (at::Tensor& ddx = second.gradients[kX]; filter && ddx.defined()) ddx = filter->adjoint()(ddx);
    return double_backward(second, activation);
  });
  gradients[kAddend] = call.gradients[0];
  return gradients;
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
  if (!to_rgb.defined() && has_only_a_bias(terms))
    return {branches_of(bias_only({x, terms.bias, terms.addend}, activation), {}).unchanged};
  const Tensors operands = operands_of(x, terms, to_rgb);
  const PointwiseResults results =
      launch_formula(Formula::kBiasAct, operands, activation,
                     {.first = !to_rgb.defined() || terms.output_scale.defined(), .rgb = to_rgb.defined()});
  Tensors saved = operands;
  saved[kAddend].reset();
  const Tensors outputs =
      with_backward(operands, {results.first, results.rgb}, std::move(saved),
                    [activation](const BackwardCall& call) { return backward(call, activation); });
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
  check_bias_act_terms(x.sizes(), terms);
  if (uses_reference() || !has_kernel(activation))
    return branches_of(bias_act(x, terms, activation), downsampling);
  return branches_of(bias_only({x, bias, addend}, activation), downsampling);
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

// The first derivative goes straight to x. The second depends on `blurred`, and reaches x through that.
at::Tensor as_blurred_bias_act(const at::Tensor& y, const at::Tensor& x, const Fir& blur,
                               const at::Tensor& blurred, const BiasActTerms& terms,
                               const Activation& activation) {
  const Tensors operands = operands_of(blur.as_output(blurred, x), terms, {});
  Tensors inputs = operands;
  inputs.push_back(x);
  return with_backward(inputs, {y}, operands, [activation, back = blur.adjoint()](const BackwardCall& call) {
    Tensors gradients = backward(call, activation, call.wanted[kX] ? std::optional(back) : std::nullopt);
    gradients.push_back(std::exchange(gradients[kX], {}));
    return gradients;
  })[0];
}

}  // namespace topgan::ops
