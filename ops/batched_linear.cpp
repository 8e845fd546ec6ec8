#include "ops/batched_linear.h"

#include <ATen/ATen.h>

#include "ops/autograd.h"

namespace topgan::ops {

at::Tensor batched_linear(const at::Tensor& x, const at::Tensor& weight) {
  const at::Tensor y = at::bmm(x.detach(), weight.detach().mT());
  return with_backward({x, weight}, {y}, {x, weight}, [](const BackwardCall& call) {
    const at::Tensor& dy = call.gradients[0];
    return Tensors{call.wanted[0] ? at::bmm(dy, call.saved[1]) : at::Tensor(),
                   call.wanted[1] ? at::bmm(dy.mT(), call.saved[0]) : at::Tensor()};
  })[0];
}

}  // namespace topgan::ops
