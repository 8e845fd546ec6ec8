#include "ops/conv2d_launch.h"

#include "ops/dispatch.h"

namespace topgan::ops {
namespace {

// Through LibTorch: cuDNN on a GPU, oneDNN on a CPU.
at::Tensor library_conv(ConvOperand wanted, const ConvShape& shape, const at::Tensor& x,
                        const at::Tensor& weight, const at::Tensor& y) {
  const auto& [stride, padding, groups, gain] = shape.geometry;
  const std::array<int64_t, 2> pads = {padding.height, padding.width};
  const at::Tensor& image = x.defined() ? x : y;
  at::Tensor kernel = empty_dense(image, shape.weight_sizes);
  if (wanted == ConvOperand::kWeight) {
    const at::Tensor gradient = std::get<1>(at::convolution_backward(
        y, x, kernel, {}, {stride, stride}, pads, {1, 1}, false, {0, 0}, groups, {false, true, false}));
    const at::Tensor widened = gradient.to(shape.weight_type);
    return gain == 1 ? widened : widened.mul_(gain);
  }
  at::mul_out(kernel, weight,
              at::scalar_tensor(gain, at::kDouble));  // Scales, casts and reorders in one pass.
  if (wanted == ConvOperand::kOutput)
    return at::convolution(x, kernel, {}, {stride, stride}, pads, {1, 1}, false, {0, 0}, groups);
  const std::array<int64_t, 2> unread = {(shape.input.height + 2 * padding.height - kernel.size(2)) % stride,
                                         (shape.input.width + 2 * padding.width - kernel.size(3)) % stride};
  return at::convolution(y, kernel, {}, {stride, stride}, pads, {1, 1}, true, unread, groups);
}

}  // namespace

at::Tensor launch_conv(ConvOperand wanted, const ConvShape& shape, const at::Tensor& x,
                       const at::Tensor& weight, const at::Tensor& y) {
  return library_conv(wanted, shape, x.defined() ? dense(x) : x, weight, y.defined() ? dense(y) : y);
}

}  // namespace topgan::ops
