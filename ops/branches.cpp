#include "ops/branches.h"

#include "ops/dispatch.h"
#include "ops/fir.h"

namespace topgan::ops {

Branches branches_of(const at::Tensor& y, const std::optional<Downsampling>& downsampling) {
  return {y, downsampling ? upfirdn2d(y, downsampling->filter, downsampling->options) : at::Tensor()};
}

Branches with_branched_backward(const Tensors& inputs, const at::Tensor& y, Tensors saved,
                                const Downsampling& downsampling, BranchedRule rule) {
  const Fir fir = Fir::of(y, downsampling.filter, downsampling.options);
  const Tensors outputs = with_backward(inputs, {y, fir(y)}, std::move(saved),
                                        [back = fir.adjoint(), rule = std::move(rule)](BackwardCall call) {
                                          const at::Tensor filtered = std::exchange(call.gradients[1], {});
                                          if (!filtered.defined()) return rule(call, {});
                                          if (at::GradMode::is_enabled() || !call.gradients[0].defined()) {
                                            call.gradients[0] = back(filtered, call.gradients[0]);
                                            return rule(call, {});
                                          }
                                          const at::Tensor held = dense(filtered);
                                          return rule(call, back.arguments(held, {}));
                                        });
  return {outputs[0], outputs[1]};
}

}  // namespace topgan::ops
