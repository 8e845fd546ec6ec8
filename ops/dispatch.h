// Between tensors and kernels: the one place that chooses by device.
#pragma once

#include <ATen/ATen.h>

#include <vector>

#include "ops/kernels.h"

namespace topgan::ops {

// The CPU tables that this processor can run, the fastest first.
std::vector<const Kernels*> usable_cpu_kernels();

const Kernels& kernels_for(at::Device device);

// Lets tests serve a type of device by another table. Null restores the usual one.
void override_kernels(at::DeviceType type, const Kernels* kernels);

Stream current_stream(at::Device device);

// Runs one kernel on the device and current stream of `tensor`.
template <class Args>
void launch(void (*Kernels::*kernel)(const Args&, Stream), const at::Tensor& tensor, const Args& args) {
  const c10::DeviceGuard guard(tensor.device());
  (kernels_for(tensor.device()).*kernel)(args, current_stream(tensor.device()));
}

Type kernel_type(const at::Tensor& tensor);

// The type of the terms and sums that go with an image.
inline at::ScalarType real_type(const at::Tensor& image) {
  return image.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
}

// An image [N, C, H, W] or a batch of vectors [N, C] as the kernels read it.
inline at::MemoryFormat dense_format(const at::Tensor& x) {
  return x.dim() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
}
inline at::Tensor dense(const at::Tensor& x) { return x.contiguous(dense_format(x)); }
inline at::Tensor empty_dense(const at::Tensor& like, at::IntArrayRef shape) {
  return at::empty(shape, like.options(), dense_format(like));
}

inline Extent extent_of(const at::Tensor& image) { return {image.size(2), image.size(3)}; }

// Kernels see only addresses, so a tensor that one uses along with `image` is checked first.
void check_beside(const at::Tensor& image, const at::Tensor& tensor, at::ScalarType type);

inline const void* memory_beside(const at::Tensor& image, const at::Tensor& tensor, at::ScalarType type) {
  check_beside(image, tensor, type);
  return tensor.const_data_ptr();
}

}  // namespace topgan::ops
