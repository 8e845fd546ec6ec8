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
  // Scales, casts and reorders in one pass.
  at::mul_out(kernel, weight, at::scalar_tensor(gain, at::kDouble));
  if (wanted == ConvOperand::kOutput)
    return at::convolution(x, kernel, {}, {stride, stride}, pads, {1, 1}, false, {0, 0}, groups);
  const std::array<int64_t, 2> unread = {(shape.input.height + 2 * padding.height - kernel.size(2)) % stride,
                                         (shape.input.width + 2 * padding.width - kernel.size(3)) % stride};
  return at::convolution(y, kernel, {}, {stride, stride}, pads, {1, 1}, true, unread, groups);
}

// Whether the project's own convolution kernels take this shape.
bool suits_kernels(const ConvShape& shape) {
  const auto& [stride, padding, groups, gain] = shape.geometry;
  const int64_t size = shape.weight_sizes[2];
  const bool covered = (shape.input.height + 2 * padding.height - size) % stride == 0 &&
                       (shape.input.width + 2 * padding.width - size) % stride == 0;
  if (groups != 1 || shape.weight_sizes[3] != size || !covered) return false;
  return size == 1 ? stride == 1 && padding.height == 0 && padding.width == 0 : size == 3 && stride <= 2;
}

at::Tensor kernel_conv(ConvOperand wanted, const ConvShape& shape, at::Tensor x, at::Tensor weight,
                       at::Tensor y) {
  const at::Tensor image = x.defined() ? x : y;
  const int64_t samples = image.size(0);
  const int64_t outputs = shape.weight_sizes[0];
  const int64_t inputs = shape.weight_sizes[1];
  const int64_t size = shape.weight_sizes[2];
  const Extent out = shape.output();
  // A transposed convolution's weight arrives as a transposed view, and its gradient leaves as one.
  const bool swapped = shape.weight_strides[0] == 1 && shape.weight_strides[1] > 1;
  const int64_t tap_stride = swapped ? outputs : inputs;
  const std::array<int64_t, 4> strides = {swapped ? 1 : size * size * inputs,
                                          swapped ? size * size * outputs : 1, size * tap_stride, tap_stride};
  if (wanted == ConvOperand::kInput)
    x = empty_dense(image, {samples, inputs, shape.input.height, shape.input.width});
  if (wanted == ConvOperand::kOutput) y = empty_dense(image, {samples, outputs, out.height, out.width});
  if (wanted == ConvOperand::kWeight)
    weight = at::empty_strided(shape.weight_sizes, strides, image.options().dtype(at::kFloat));
  weight = swapped ? dense(weight.transpose(0, 1)).transpose(0, 1) : dense(weight);
  for (const at::Tensor& operand : {x, y}) check_beside(image, operand, image.scalar_type());
  check_beside(image, weight, at::kFloat);
  launch(&Kernels::convolution, image,
         {wanted, samples, inputs, outputs, shape.input, out, shape.geometry.padding, size,
          shape.geometry.stride, strides[1], strides[0], tap_stride, static_cast<float>(shape.geometry.gain),
          kernel_type(image), x.data_ptr(), weight.data_ptr<float>(), y.data_ptr()});
  return wanted == ConvOperand::kInput ? x : (wanted == ConvOperand::kOutput ? y : weight);
}

// oneDNN's direct convolutions multiply in bf16, at twice the rate of float32, or far more with AMX. Short of
// AMX, Winograd in float32 beats them at stride 1, and for the weight gradient at stride 2.
bool library_wins_in_bfloat16([[maybe_unused]] ConvOperand wanted, [[maybe_unused]] const ConvShape& shape) {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bf16") &&
         (__builtin_cpu_supports("amx-bf16") || shape.weight_sizes[2] == 1 ||
          (shape.geometry.stride == 2 && wanted != ConvOperand::kWeight));
#else
  return false;
#endif
}

}  // namespace

at::Tensor launch_conv(ConvOperand wanted, const ConvShape& shape, const at::Tensor& x,
                       const at::Tensor& weight, const at::Tensor& y) {
  const at::Tensor& image = x.defined() ? x : y;
  const at::ScalarType type = image.scalar_type();
  const auto as = [](const at::Tensor& tensor, at::ScalarType real) {
    return tensor.defined() ? dense(tensor).to(real) : tensor;
  };
  if (kernels_for(image.device()).convolution == nullptr || !suits_kernels(shape) || image.numel() == 0 ||
      shape.weight_type != at::kFloat || type == at::kDouble ||
      (type == at::kBFloat16 && library_wins_in_bfloat16(wanted, shape))) {
    return library_conv(wanted, shape, as(x, type), weight, as(y, type));
  }
  if (type == at::kFloat || (type == at::kBFloat16 && shape.weight_sizes[2] == 3))
    return kernel_conv(wanted, shape, as(x, type), weight, as(y, type));

  // Without instructions for half precision, float32 is far faster. It rounds in the places where a GPU does.
  ConvShape unscaled = shape;
  const double gain = std::exchange(unscaled.geometry.gain, 1);
  const at::Tensor rounded = weight.defined() ? (weight * gain).to(type).to(at::kFloat) : weight;
  const at::Tensor result =
      kernel_conv(wanted, unscaled, as(x, at::kFloat), rounded, as(y, at::kFloat)).to(type);
  return wanted == ConvOperand::kWeight ? result.to(at::kFloat).mul_(gain) : result;
}

}  // namespace topgan::ops
