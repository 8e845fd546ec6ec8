#pragma once

#include <ATen/DeviceAccelerator.h>

namespace topgan::training {

// The most that tensors have taken on a GPU since the last call; 0 for another device.
inline double peak_gpu_bytes(at::Device device) {
  if (!device.is_cuda()) return 0;
  const auto peak = at::accelerator::getDeviceStats(device.index()).allocated_bytes.front().peak;
  at::accelerator::resetPeakStats(device.index());
  return static_cast<double>(peak);
}

}  // namespace topgan::training
