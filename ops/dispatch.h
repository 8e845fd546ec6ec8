// Between tensors and kernels: the one place that chooses between the reference and a backend, and
// among backends.
#pragma once

#include <ATen/ATen.h>
#include <ATen/record_function.h>

#include <vector>

#include "ops/backend/backend.h"
#include "ops/implementation.h"

namespace topgan::ops {

struct Activation;
class Filter;
struct FilteredLrelu;
struct FirOptions;
struct Resampling;

inline bool uses_reference() { return implementation() == Implementation::kReference; }

// The kernels cover what a network or the augmentation can ask for. An op sends all else to its reference.
bool has_kernel(const Activation& activation);
bool has_kernel(const Filter& filter);
bool has_kernel(const FilteredLrelu& spec);
bool has_kernel(const Resampling& resampling);
bool has_fused_kernel(const Filter& filter, const FirOptions& options, int64_t factor);  // With bias_act.
bool has_warp_kernel(at::ScalarType type);

// The CPU backends that this processor can run, the fastest first.
std::vector<const Backend*> usable_cpu_backends();

const Backend& backend_for(at::Device device);

// Lets tests serve a type of device by another backend. Null restores the usual one.
void override_backend(at::DeviceType type, const Backend* kernels);

Stream current_stream(at::Device device);

// Runs one kernel on the device's current stream. The profiler sees it by its name.
template <class Args>
void launch(void (*Backend::*kernel)(const Args&, Stream), at::Device device, const Args& args) {
  RECORD_USER_SCOPE(Args::kName);
  const c10::DeviceGuard on_device(device);
  (backend_for(device).*kernel)(args, current_stream(device));
}

Type kernel_type(at::ScalarType type);

// The type of the terms and sums that go with an image.
inline at::ScalarType real_type(at::ScalarType image) {
  return image == at::kDouble ? at::kDouble : at::kFloat;
}
inline at::ScalarType real_type(const at::Tensor& image) { return real_type(image.scalar_type()); }

// An image [N, C, H, W] or a batch of vectors [N, C] as the kernels read it.
inline at::MemoryFormat dense_format(const at::Tensor& x) {
  return x.dim() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
}
at::Tensor dense(const at::Tensor& x);
inline at::Tensor empty_dense(const at::Tensor& like, at::IntArrayRef shape) {
  return at::empty(shape, like.options(), dense_format(like));
}

inline Extent extent_of(const at::Tensor& image) { return {image.size(2), image.size(3)}; }

// Kernels see only addresses, so a tensor that one uses is checked first.
void check_device_and_type(at::Device device, const at::Tensor& tensor, at::ScalarType type);

inline const void* checked_data(const at::Tensor& image, const at::Tensor& tensor, at::ScalarType type) {
  check_device_and_type(image.device(), tensor, type);
  return tensor.const_data_ptr();
}

}  // namespace topgan::ops
