// Shows the same memory as a tensor of the stand-in device and as one of the CPU.
#pragma once

#include <ATen/core/Tensor.h>

namespace topgan::bench {

inline constexpr c10::DeviceType kStandIn = c10::DeviceType::PrivateUse1;

// Tells LibTorch of the device: its name, its one stream, and its pinned memory.
void register_device();

// The most that the device's tensors have held since the last call.
int64_t take_peak_bytes();

at::Tensor on_host(const at::Tensor& device_tensor);

// `shared` is the device's storage for this memory, if it already has one.
at::Tensor on_device(const at::Tensor& host_tensor, const c10::Storage& shared = {});

// After an operation that may have resized the host's tensor.
void follow(const at::Tensor& device_tensor, const at::Tensor& host_tensor);

}  // namespace topgan::bench
