#include "ops/device.h"

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>

#ifdef TOPGAN_WITH_CUDA
#include <ATen/cuda/CUDAContextLight.h>
#endif

#include "base/errors.h"
#include "ops/host_allocator.h"

namespace topgan::ops {

void tune_process(int threads) {
  at::set_num_threads(threads);
  tune_host_allocator();
  // Decaying moments and gradients reach the subnormal numbers, on which many processors are very slow.
#pragma omp parallel
  at::globalContext().setFlushDenormal(true);
}

void allow_tf32(bool allowed) {
  at::globalContext().setAllowTF32CuDNN(allowed);
  at::globalContext().setAllowTF32CuBLAS(allowed);
}

std::string device_name(c10::Device device) {
#ifdef TOPGAN_WITH_CUDA
  if (device.is_cuda())
    return c10::str(at::cuda::getDeviceProperties(device.index())->name, " (", device, ")");
#endif
  return device.str();
}

double peak_gpu_bytes(c10::Device device) {
  if (!device.is_cuda()) return 0;
  const auto peak = at::accelerator::getDeviceStats(device.index()).allocated_bytes.front().peak;
  at::accelerator::resetPeakStats(device.index());
  return static_cast<double>(peak);
}

// LibTorch has an error type only for its own GPU allocator.
std::optional<std::string> describe_out_of_memory(const std::exception& error, c10::Device device) {
  if (dynamic_cast<const Error*>(&error) != nullptr) return {};  // It has its own advice.
  const auto says = [message = std::string_view(error.what())](const char* words) {
    return message.find(words) != std::string_view::npos;
  };
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
      dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr || says("can't allocate memory") ||
      says("out of memory")) {
    return fmt::format("ran out of memory on {}", device.str());
  }
  // LibTorch passes over each cuDNN engine whose workspace it can't allocate, and so may be left with none.
  for (const char* words : {"unable to find an engine", "CUBLAS_STATUS_ALLOC_FAILED",
                            "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"}) {
    if (says(words)) return fmt::format("probably ran out of memory on {} (\"{}\")", device.str(), words);
  }
  return {};
}

}  // namespace topgan::ops
