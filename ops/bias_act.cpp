// The backward pass is one kernel too. When it must itself be differentiated, as for the regularisers, it is
// put together from differentiable pieces instead.
#include "ops/bias_act.h"

#include <array>

#include "ops/autograd.h"
#include "ops/dispatch.h"
#include "ops/reference.h"

namespace topgan::ops {
namespace {

struct BiasActCall {
  at::Tensor x;
  BiasActTerms terms;
  Activation activation;
  std::vector<at::Tensor> output_scales;
  bool from_output = false;  // For the backward pass: x holds the output.
};

struct BiasActGradients {
  at::Tensor dx;
  at::Tensor sums;  // [N, chunks, 1 or kBiasActSums, C]

  at::Tensor sums_per_sample() const { return sums.size(1) == 1 ? sums.squeeze(1) : sums.sum(1); }
};

Slopes slopes_of(const Activation& activation) {
  const auto& [nonlinearity, gain, clamp, alpha] = activation;
  if (nonlinearity == Nonlinearity::kRelu) return {gain, 0, clamp};
  return {gain, nonlinearity == Nonlinearity::kLeakyRelu ? gain * alpha : gain, clamp};
}

// A call's tensors in the layouts that the kernels read, alive for as long as this is.
class PreparedCall {
 public:
  explicit PreparedCall(const BiasActCall& call) : x_(dense(call.x)) {
    const int64_t samples = x_.size(0);
    const int64_t channels = x_.size(1);
    const int64_t pixels = x_.dim() == 4 ? x_.size(2) * x_.size(3) : 1;
    const BiasActTerms& terms = call.terms;
    problem_ = {.type = kernel_type(x_),
                .samples = samples,
                .pixels = pixels,
                .channels = channels,
                .chunks = backend_for(x_.device()).bias_act_chunks(samples, pixels, channels),
                .slopes = slopes_of(call.activation),
                .x = x_.const_data_ptr(),
                .scale = term(terms.scale),
                .bias = term(terms.bias),
                .noise = term(terms.noise),
                .noise_stride = terms.noise.defined() && terms.noise.dim() == 4 ? pixels : 0,
                .noise_strength = term(terms.noise_strength),
                .outputs = std::max(1, static_cast<int>(call.output_scales.size()))};
    for (size_t i = 0; i < call.output_scales.size(); ++i)
      problem_.output_scales[i] = term(call.output_scales[i]);
    // A clipped output holds the clamp as its type rounds it, which may be a little less.
    if (call.from_output && x_.scalar_type() == at::kHalf) round_clamp<at::Half>();
    if (call.from_output && x_.scalar_type() == at::kBFloat16) round_clamp<at::BFloat16>();
  }

  const BiasActProblem& problem() const { return problem_; }
  at::Tensor empty_image() const { return empty_dense(x_, x_.sizes()); }
  const void* image(const at::Tensor& tensor) {
    return checked_data(x_, held_.emplace_back(dense(tensor)), x_.scalar_type());
  }

 private:
  const void* term(const at::Tensor& tensor) {
    return tensor.defined() ? checked_data(x_, held_.emplace_back(tensor.contiguous()), real_type(x_))
                            : nullptr;
  }

  template <class Half>
  void round_clamp() {
    problem_.slopes.clamp = static_cast<float>(Half(static_cast<float>(problem_.slopes.clamp)));
  }

  at::Tensor x_;
  c10::SmallVector<at::Tensor, 8> held_;
  BiasActProblem problem_{};
};

std::vector<at::Tensor> launch_forward(const BiasActCall& call) {
  const PreparedCall prepared(call);
  BiasActForward args{prepared.problem()};
  std::vector<at::Tensor> outputs;
  outputs.reserve(args.problem.outputs);
  for (int i = 0; i < args.problem.outputs; ++i)
    args.y[i] = outputs.emplace_back(prepared.empty_image()).data_ptr();
  launch(&Backend::bias_act_forward, call.x, args);
  return outputs;
}

BiasActGradients launch_backward(const BiasActCall& call, const std::vector<at::Tensor>& dy, bool want_dx,
                                 bool want_sums) {
  PreparedCall prepared(call);
  BiasActBackward args{prepared.problem(), call.from_output};
  const BiasActProblem& problem = args.problem;
  for (int i = 0; i < problem.outputs; ++i) args.dy[i] = prepared.image(dy[i]);
  BiasActGradients result;
  if (want_dx) {
    result.dx = prepared.empty_image();
    args.dx = result.dx.data_ptr();
  }
  if (want_sums) {
    result.sums =
        at::empty({problem.samples, problem.chunks, call.from_output ? 1 : kBiasActSums, problem.channels},
                  call.x.options().dtype(real_type(call.x)));
    args.sums = result.sums.data_ptr();
  }
  launch(&Backend::bias_act_backward, call.x, args);
  return result;
}

enum Input : uint8_t {
  kXInput,
  kBiasInput,
  kScaleInput,
  kNoiseInput,
  kNoiseStrengthInput,
  kOutputScaleInput
};
constexpr size_t kInputs = kOutputScaleInput + kMaxScaledOutputs;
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

variable_list fused_gradients(const BiasActCall& call, const variable_list& dy, const Wanted& wanted) {
  const bool want_sums = std::any_of(wanted.begin() + 1, wanted.end(), std::identity());
  const BiasActGradients launched = launch_backward(call, dy, wanted[kXInput], want_sums);
  variable_list gradients(kInputs);
  gradients[kXInput] = launched.dx;
  if (wanted[kBiasInput])
    gradients[kBiasInput] = launched.sums.select(2, kBiasSum).sum(at::IntArrayRef{0, 1});
  if (!want_sums || call.from_output) return gradients;
  const at::Tensor sums = launched.sums_per_sample();
  if (wanted[kScaleInput]) gradients[kScaleInput] = sums.select(1, kScaleSum);
  if (wanted[kNoiseStrengthInput]) gradients[kNoiseStrengthInput] = sums.select(1, kNoiseStrengthSum).sum();
  for (int i = 0; i < kMaxScaledOutputs; ++i) {
    if (wanted[kOutputScaleInput + i]) gradients[kOutputScaleInput + i] = sums.select(1, kOutputScaleSum + i);
  }
  return gradients;
}

// dy times the activation's slope. `y` is the unscaled output, if it is at hand.
at::Tensor through_activation(const BiasActCall& call, const at::Tensor& y, const at::Tensor& dy) {
  if (is_identity(call.activation)) return dy;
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
    if (wanted[kOutputScaleInput + i]) gradients[kOutputScaleInput + i] = ChannelDot::apply(dy[i], y);
  }
  gradient = through_activation(call, y, gradient);

  const at::ScalarType real = real_type(gradient);
  if (wanted[kXInput])
    gradients[kXInput] = terms.scale.defined() ? scale_channels(gradient, terms.scale) : gradient;
  if (wanted[kScaleInput]) gradients[kScaleInput] = ChannelDot::apply(gradient, call.x);
  if (wanted[kBiasInput])
    gradients[kBiasInput] =
        gradient.dim() == 4 ? gradient.sum({0, 2, 3}, false, real) : gradient.sum(0, false, real);
  if (wanted[kNoiseInput] || wanted[kNoiseStrengthInput]) {
    const at::Tensor per_pixel = at::sum_to(gradient.sum(1, true, real), terms.noise.sizes());
    if (wanted[kNoiseInput])
      gradients[kNoiseInput] = terms.noise_strength.defined() ? per_pixel * terms.noise_strength : per_pixel;
    if (wanted[kNoiseStrengthInput]) gradients[kNoiseStrengthInput] = (per_pixel * terms.noise).sum();
  }
  return gradients;
}

BiasActCall call_from(const variable_list& inputs, const Activation& activation) {
  BiasActCall call{
      inputs[kXInput],
      {inputs[kBiasInput], inputs[kScaleInput], inputs[kNoiseInput], inputs[kNoiseStrengthInput]},
      activation};
  std::copy_if(inputs.begin() + kOutputScaleInput, inputs.end(), std::back_inserter(call.output_scales),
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
    saved.from_output = given.size() == (saved.given[kBiasInput] ? 2 : 1);
    variable_list outputs = launch_forward(call_from(*inputs, activation));
    variable_list kept = *inputs;
    if (saved.from_output) kept[kXInput] = outputs[0];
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
    const bool fused = !at::GradMode::is_enabled() && !wanted[kNoiseInput];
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
  if (uses_reference() || !has_kernel(activation))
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
