// The backward pass is one kernel too. When it must itself be differentiated, as for the regularisers, it is
// put together from differentiable pieces instead.
#include "ops/bias_act.h"

#include <torch/csrc/autograd/autograd.h>

#include <array>

#include "ops/autograd.h"
#include "ops/bias_act_launch.h"
#include "ops/dispatch.h"
#include "ops/formulas/activation.h"
#include "ops/reference.h"
#include "ops/runtime.h"

namespace topgan::ops {
namespace {

enum Input : uint8_t { kX, kBias, kScale, kNoise, kNoiseStrength, kOutputScale };
constexpr size_t kInputs = kOutputScale + kMaxScaledOutputs;
using Wanted = std::array<bool, kInputs>;

// Σ over the pixels of a · b, as [N, C].
struct ChannelDot : torch::autograd::Function<ChannelDot> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& a, const at::Tensor& b) {
    context->save_for_backward({a, b});
    return launch_backward({a}, {b}, false, true).sums_per_sample().select(1, kScaleSum).contiguous();
  }

  static variable_list backward(AutogradContext* context, const variable_list& dy) {
    const variable_list saved = context->get_saved_variables();
    return {context->needs_input_grad(0) ? scale_channels(saved[1], dy[0]) : at::Tensor(),
            context->needs_input_grad(1) ? scale_channels(saved[0], dy[0]) : at::Tensor()};
  }
};

bool is_identity(const Activation& activation) {
  return activation.nonlinearity == Nonlinearity::kLinear && activation.gain == 1 &&
         activation.clamp == kNoClamp;
}

bool output_tells_slope(const Activation& activation) {
  return is_piecewise_linear(activation.nonlinearity) && activation.gain > 0 && activation.alpha >= 0;
}

variable_list fused_gradients(const BiasActCall& call, const variable_list& dy, const Wanted& wanted) {
  const bool want_sums = std::any_of(wanted.begin() + 1, wanted.end(), std::identity());
  const BiasActGradients launched = launch_backward(call, dy, wanted[kX], want_sums);
  variable_list gradients(kInputs);
  gradients[kX] = launched.dx;
  if (wanted[kBias]) gradients[kBias] = launched.sums.select(2, kBiasSum).sum(at::IntArrayRef{0, 1});
  if (!want_sums || call.from_output) return gradients;
  const at::Tensor sums = launched.sums_per_sample();
  if (wanted[kScale]) gradients[kScale] = sums.select(1, kScaleSum);
  if (wanted[kNoiseStrength]) gradients[kNoiseStrength] = sums.select(1, kNoiseStrengthSum).sum();
  for (int i = 0; i < kMaxScaledOutputs; ++i) {
    if (wanted[kOutputScale + i]) gradients[kOutputScale + i] = sums.select(1, kOutputScaleSum + i);
  }
  return gradients;
}

// dy times the activation's slope. `y` is the unscaled output, if it is at hand.
at::Tensor through_activation(const BiasActCall& call, const at::Tensor& y, const at::Tensor& dy) {
  if (is_identity(call.activation)) return dy;
  if (!output_tells_slope(call.activation)) {
    const bool create_graph = at::GradMode::is_enabled();
    const at::Tensor input = bias_act(call.x, call.terms);
    if (!input.requires_grad()) input.set_requires_grad(true);
    const at::AutoGradMode recording(true);
    return torch::autograd::grad({reference::activate(input, call.activation)}, {input}, {dy}, {},
                                 create_graph)[0];
  }
  const BiasActCall at_output{
      y.defined() ? y.detach() : launch_forward(call)[0], {}, call.activation, {}, true};
  const auto times_slope = [at_output](const at::Tensor& gradient) {
    return launch_backward(at_output, {gradient}, true, false).dx;
  };
  return apply_linear(dy, {times_slope, times_slope});
}

variable_list composed_gradients(const BiasActCall& call, const variable_list& dy, const Wanted& wanted) {
  const BiasActTerms& terms = call.terms;
  variable_list gradients(kInputs);
  at::Tensor y = call.from_output ? call.x : at::Tensor();
  at::Tensor gradient = dy[0];
  if (!call.output_scales.empty()) y = bias_act(call.x, terms, call.activation);
  for (size_t i = 0; i < call.output_scales.size(); ++i) {
    const at::Tensor part = scale_channels(dy[i], call.output_scales[i]);
    gradient = i == 0 ? part : gradient + part;
    if (wanted[kOutputScale + i]) gradients[kOutputScale + i] = ChannelDot::apply(dy[i], y);
  }
  gradient = through_activation(call, y, gradient);

  const at::ScalarType real = real_type(gradient);
  if (wanted[kX]) gradients[kX] = terms.scale.defined() ? scale_channels(gradient, terms.scale) : gradient;
  if (wanted[kScale]) gradients[kScale] = ChannelDot::apply(gradient, call.x);
  if (wanted[kBias])
    gradients[kBias] =
        gradient.dim() == 4 ? gradient.sum({0, 2, 3}, false, real) : gradient.sum(0, false, real);
  if (wanted[kNoise] || wanted[kNoiseStrength]) {
    const at::Tensor per_pixel = at::sum_to(gradient.sum(1, true, real), terms.noise.sizes());
    if (wanted[kNoise])
      gradients[kNoise] = terms.noise_strength.defined() ? per_pixel * terms.noise_strength : per_pixel;
    if (wanted[kNoiseStrength]) gradients[kNoiseStrength] = (per_pixel * terms.noise).sum();
  }
  return gradients;
}

BiasActCall call_from(const variable_list& inputs, const Activation& activation) {
  BiasActCall call{
      inputs[kX], {inputs[kBias], inputs[kScale], inputs[kNoise], inputs[kNoiseStrength]}, activation};
  std::copy_if(inputs.begin() + kOutputScale, inputs.end(), std::back_inserter(call.output_scales),
               [](const at::Tensor& scale) { return scale.defined(); });
  return call;
}

struct BiasAct : torch::autograd::Function<BiasAct> {
  struct Saved {
    Activation activation;
    std::array<bool, kInputs> given;
    bool from_output;
  };

  // Autograd takes no undefined tensors, so it is shown only the `given` ones of the `inputs`.
  static variable_list forward(AutogradContext* context, at::TensorList given, const variable_list* inputs,
                               const Activation& activation) {
    Saved saved{activation};
    std::ranges::transform(*inputs, saved.given.begin(), &at::Tensor::defined);
    // The next layer keeps the output anyway, so x can be freed.
    saved.from_output = output_tells_slope(activation) && given.size() == (saved.given[kBias] ? 2 : 1);
    variable_list outputs = launch_forward(call_from(*inputs, activation));
    variable_list kept = *inputs;
    if (saved.from_output) kept[kX] = outputs[0];
    context->save_for_backward(std::move(kept));
    save_value(context, saved);
    return outputs;
  }

  static variable_list backward(AutogradContext* context, const variable_list& dy) {
    const auto& saved = saved_value<Saved>(context);
    BiasActCall call = call_from(context->get_saved_variables(), saved.activation);
    call.from_output = saved.from_output;
    Wanted wanted{};
    for (size_t input = 0, edge = 0; input < kInputs; ++input) {
      wanted[input] = saved.given[input] && context->needs_input_grad(edge++);
    }
    const bool fused = !at::GradMode::is_enabled() && !wanted[kNoise];
    const variable_list all =
        fused ? fused_gradients(call, dy, wanted) : composed_gradients(call, dy, wanted);
    variable_list gradients;
    for (size_t input = 0; input < kInputs; ++input) {
      if (saved.given[input]) gradients.push_back(all[input]);
    }
    gradients.resize(gradients.size() + 2);
    return gradients;
  }
};

void check_shapes(const at::Tensor& x, const BiasActTerms& terms,
                  const std::vector<at::Tensor>& output_scales) {
  TORCH_CHECK(x.dim() == 2 || x.dim() == 4, "bias_act takes [N, C] or [N, C, H, W], not ", x.sizes());
  const auto check = [&](const char* name, const at::Tensor& term, at::IntArrayRef shape) {
    TORCH_CHECK(!term.defined() || term.sizes() == shape, "bias_act: the ", name, " for ", x.sizes(),
                " must be ", shape, ", not ", term.sizes());
  };
  check("bias", terms.bias, {x.size(1)});
  check("scale", terms.scale, {x.size(0), x.size(1)});
  check("noise strength", terms.noise_strength, {});
  TORCH_CHECK(terms.noise.defined() ? x.dim() == 4 : !terms.noise_strength.defined(),
              "bias_act: noise needs an image, and a noise strength needs noise");
  if (terms.noise.defined() && terms.noise.dim() == 2) check("noise", terms.noise, {x.size(2), x.size(3)});
  if (terms.noise.defined() && terms.noise.dim() != 2)
    check("noise", terms.noise, {x.size(0), 1, x.size(2), x.size(3)});
  TORCH_CHECK(output_scales.size() <= kMaxScaledOutputs, "bias_act: too many output scales");
  for (const at::Tensor& scale : output_scales) check("output scale", scale, {x.size(0), x.size(1)});
}

}  // namespace

std::vector<at::Tensor> bias_act_scaled(const at::Tensor& x, const BiasActTerms& terms,
                                        const Activation& activation,
                                        const std::vector<at::Tensor>& output_scales) {
  check_shapes(x, terms, output_scales);
  if (implementation() == Implementation::kReference)
    return reference::bias_act(x, terms, activation, output_scales);
  if (!at::GradMode::is_enabled()) return launch_forward({x, terms, activation, output_scales});

  variable_list inputs = {x, terms.bias, terms.scale, terms.noise, terms.noise_strength};
  inputs.insert(inputs.end(), output_scales.begin(), output_scales.end());
  inputs.resize(kInputs);
  variable_list given;
  std::ranges::copy_if(inputs, std::back_inserter(given), &at::Tensor::defined);
  return BiasAct::apply(at::TensorList(given), &inputs, activation);
}

at::Tensor bias_act(const at::Tensor& x, const BiasActTerms& terms, const Activation& activation) {
  return bias_act_scaled(x, terms, activation, {})[0];
}

}  // namespace topgan::ops
