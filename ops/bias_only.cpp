#include "ops/bias_only.h"

#include "ops/dispatch.h"

namespace topgan::ops {
namespace {

enum BiasOnlyInput : uint8_t { kFeatures, kOnlyBias, kAdded };

PointwiseResults times_slope(const at::Tensor& dy, const at::Tensor& signs, const Activation& activation,
                             const PointwiseOutputs& wanted, const Upfirdn2d& branch = {}) {
  KernelOperands addresses(dy, dy.scalar_type());
  return launch_pointwise({.formula = Formula::kSlope,
                           .term_count = kBiasTerms,
                           .slopes = slopes_of(activation),
                           .inputs = {addresses.image(dy)},
                           .signs = signs.data_ptr<uint8_t>(),
                           .branch = branch},
                          dy.sizes(), dy.options(), wanted);
}

// From values [N, …, C].
at::Tensor bias_gradient(const at::Tensor& values, bool is_per_sample) {
  const at::Tensor rows = values.unsqueeze(1).flatten(is_per_sample ? 1 : 0, -2);
  return rows.sum(-2, false, real_type(values));
}

Tensors bias_only_backward(const BackwardCall& call, const Activation& activation, bool is_per_sample,
                           const Upfirdn2d& branch) {
  const at::Tensor& dy = call.gradients[0];
  const at::Tensor& signs = call.saved[0];
  const bool wants_bias = call.wanted[kOnlyBias];
  if (at::GradMode::is_enabled()) {
    const auto scale = [signs, activation](const at::Tensor& incoming) {
      return times_slope(incoming, signs, activation, {.first = true}).first;
    };
    const at::Tensor dx = apply_linear(dy, {scale, scale});
    return {dx, wants_bias ? bias_gradient(dx.movedim(1, -1), is_per_sample) : at::Tensor(), dy};
  }
  const bool has_branch = branch.x != nullptr;
  const PointwiseResults results = times_slope(
      dy, signs, activation,
      {.first = call.wanted[kFeatures], .second = has_branch && call.wanted[kAdded], .sums = wants_bias},
      branch);
  return {results.first, wants_bias ? bias_gradient(results.sums, is_per_sample) : at::Tensor(),
          has_branch ? results.second : dy};
}

}  // namespace

BranchedOp bias_only(const Tensors& inputs, const Activation& activation) {
  const auto forward = [inputs, activation](const Fir* filter) {
    const PointwiseResults results = launch_bias_only(inputs, activation, {.first = true, .filter = filter});
    return BranchedOp::Forward{{results.first, results.filtered}, {results.signs}};
  };
  const bool is_per_sample = inputs[kOnlyBias].defined() && inputs[kOnlyBias].dim() == 2;
  return {inputs, forward, [activation, is_per_sample](const BackwardCall& call, const Upfirdn2d& branch) {
            return bias_only_backward(call, activation, is_per_sample, branch);
          }};
}

PointwiseResults launch_bias_only(const Tensors& inputs, const Activation& activation,
                                  PointwiseOutputs wanted) {
  wanted.signs = needs_backward(inputs);
  const at::NoGradGuard no_grad;
  const at::Tensor& x = inputs[kFeatures];
  KernelOperands addresses(x, x.scalar_type());
  return launch_pointwise({.formula = Formula::kBiasAct,
                           .term_count = kBiasTerms,
                           .slopes = slopes_of(activation),
                           .inputs = {addresses.image(x), addresses.image(inputs[kAdded])},
                           .terms = {addresses.term(inputs[kOnlyBias], 0)}},
                          x.sizes(), x.options(), wanted);
}

}  // namespace topgan::ops
