#include "ops/branches.h"

#include "ops/dispatch.h"

namespace topgan::ops {

Branches branches_of(const at::Tensor& y, const std::optional<Downsampling>& downsampling) {
  return {y, downsampling ? upfirdn2d(y, downsampling->filter, downsampling->options) : at::Tensor()};
}

Branches branches_of(const BranchedOp& op, const std::optional<Downsampling>& downsampling) {
  if (!downsampling || !has_fused_kernel(downsampling->filter, downsampling->options, kBranchFactor)) {
    auto [outputs, saved] = op.forward(nullptr);
    const auto rule = [backward = op.backward](const BackwardCall& call) { return backward(call, {}); };
    return branches_of(with_backward(op.inputs, {outputs.unchanged}, std::move(saved), rule)[0],
                       downsampling);
  }
  const Fir fir = Fir::of(op.inputs[0], downsampling->filter, downsampling->options);
  const auto rule = [back = fir.adjoint(), backward = op.backward](BackwardCall call) {
    const at::Tensor filtered = std::exchange(call.gradients[1], {});
    if (!filtered.defined()) return backward(call, {});
    if (at::GradMode::is_enabled() || !call.gradients[0].defined()) {
      call.gradients[0] = back(filtered, call.gradients[0]);
      return backward(call, {});
    }
    const at::Tensor held = dense(filtered);
    return backward(call, back.arguments(held, {}));
  };
  auto [outputs, saved] = op.forward(&fir);
  const Tensors both =
      with_backward(op.inputs, {outputs.unchanged, outputs.filtered}, std::move(saved), rule);
  return {both[0], both[1]};
}

}  // namespace topgan::ops
