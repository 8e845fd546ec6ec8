#include "ops/linear.h"

#include <ATen/ATen.h>

#include "ops/autograd.h"
#include "ops/conv2d.h"

namespace topgan::ops {

at::Tensor batched_linear(const at::Tensor& x, const at::Tensor& weight) {
  const at::Tensor y = at::bmm(x.detach(), weight.detach().mT());
  return with_backward({x, weight}, {y}, {x, weight}, [](const BackwardCall& call) {
    const at::Tensor& dy = call.gradients[0];
    return Tensors{call.wanted[0] ? at::bmm(dy, call.saved[1]) : at::Tensor(),
                   call.wanted[1] ? at::bmm(dy.mT(), call.saved[0]) : at::Tensor()};
  })[0];
}

// The CPU's kernels repack a convolution's weight, and here the samples are the smaller operand. So they play
// the weight, and the weight's rows play the pixels.
at::Tensor linear(const at::Tensor& x, const at::Tensor& weight, double gain) {
  if (!x.is_cpu() || x.scalar_type() != at::kFloat || x.numel() == 0) return at::mm(x * gain, weight.t());
  const at::Tensor pixels = weight.unsqueeze(0).unsqueeze(0).permute({0, 3, 1, 2});
  return conv2d(pixels, x.unsqueeze(2).unsqueeze(3), {.gain = gain}).view({x.size(0), weight.size(0)});
}

}  // namespace topgan::ops
