#include "ops/from_rgb.h"

#include "ops/bias_act.h"
#include "ops/conv2d.h"
#include "ops/dispatch.h"
#include "ops/pointwise.h"

namespace topgan::ops {
namespace {

enum FromRgbInput : uint8_t { kImageInput, kWeightInput, kBiasInput };

// The weight is [colours, C] here.
PointwiseResults launch_from_rgb(const Tensors& inputs, const Activation& activation, at::ScalarType features,
                                 const at::Tensor& dy, const PointwiseOutputs& wanted,
                                 const Upfirdn2d& branch = {}) {
  const at::NoGradGuard no_grad;
  const at::Tensor& image = inputs[kImageInput];
  KernelOperands addresses(image, features);
  Pointwise args{.formula = dy.defined() ? Formula::kFromRgbBackward : Formula::kFromRgb,
                 .colours = static_cast<int>(image.size(1)),
                 .term_count = kFromRgbTerms,
                 .slopes = slopes_of(activation),
                 .inputs = {addresses.image(dy)},
                 .rgb_input = addresses.rgb(image),
                 .terms = {addresses.term(inputs[kBiasInput], 0)},
                 .branch = branch};
  addresses.colour_terms(inputs[kWeightInput], args.terms + kFromRgbWeight);
  return launch_pointwise(args, {image.size(0), inputs[kWeightInput].size(1), image.size(2), image.size(3)},
                          image.options().dtype(features), wanted);
}

Tensors from_rgb_backward(const BackwardCall& call, const Activation& activation, const Upfirdn2d& branch) {
  const at::Tensor& dy = call.gradients[0];
  const PointwiseResults results = launch_from_rgb(
      call.saved, activation, dy.scalar_type(), dy,
      {.rgb = call.wanted[kImageInput], .sums = call.wanted[kWeightInput] || call.wanted[kBiasInput]},
      branch);
  if (!results.sums.defined()) return {results.rgb, {}, {}};
  const at::Tensor sums = results.sums.flatten(0, 1).sum(0);
  return {results.rgb, sums.narrow(0, kFromRgbWeight, call.saved[kImageInput].size(1)), sums[kBias]};
}

// From ops that have gradients, for R1.
Tensors differentiable_from_rgb_backward(const BackwardCall& call, const Activation& activation) {
  const at::Tensor& image = call.saved[kImageInput];
  const at::Tensor& dy = call.gradients[0];
  const at::ScalarType real = image.scalar_type();
  const auto times_slope = [inputs = call.saved, activation](const at::Tensor& incoming) {
    return launch_from_rgb(inputs, activation, incoming.scalar_type(), incoming, {.first = true}).first;
  };
  const at::Tensor gradient = apply_linear(dy, {times_slope, times_slope});
  Tensors gradients(call.wanted.size());
  if (call.wanted[kImageInput])
    gradients[kImageInput] =
        bias_act_to_rgb(gradient, {}, {}, call.saved[kWeightInput].expand({image.size(0), -1, -1})).rgb;
  if (call.wanted[kWeightInput])
    gradients[kWeightInput] = at::einsum("njhw,nchw->jc", {image, gradient.to(real)});
  if (call.wanted[kBiasInput]) gradients[kBiasInput] = gradient.sum({0, 2, 3}, false, real);
  return gradients;
}

}  // namespace

Branches from_rgb(const at::Tensor& image, const at::Tensor& weight, const at::Tensor& bias,
                  const Activation& activation, at::ScalarType features,
                  const std::optional<Downsampling>& downsampling) {
  TORCH_CHECK(image.dim() == 4 && bias.dim() == 1 &&
                  weight.sizes() == at::IntArrayRef({bias.size(0), image.size(1), 1, 1}),
              "from_rgb: the weight ", weight.sizes(), " and the bias ", bias.sizes(), " do not fit ",
              image.sizes());
  if (uses_reference() || !has_kernel(activation) || image.size(1) > kMaxColours)
    return bias_act_branches(ops::conv2d(image.to(features), weight, {}), bias, {}, activation, downsampling);
  const Tensors inputs = {image, weight.flatten(1).t().contiguous(), bias};
  const auto forward = [&](const Fir* filter) {
    const PointwiseResults results =
        launch_from_rgb(inputs, activation, features, {}, {.first = true, .filter = filter});
    return BranchedOp::Forward{{results.first, results.filtered}, inputs};
  };
  const auto backward = [activation](const BackwardCall& call, const Upfirdn2d& branch) {
    return at::GradMode::is_enabled() ? differentiable_from_rgb_backward(call, activation)
                                      : from_rgb_backward(call, activation, branch);
  };
  return branches_of(BranchedOp{inputs, forward, backward}, downsampling);
}

}  // namespace topgan::ops
