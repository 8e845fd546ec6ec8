#include "ops/device.h"

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <c10/core/AllocatorConfig.h>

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

WithoutTf32::WithoutTf32()
    : products_(at::globalContext().allowTF32CuBLAS()), convolutions_(at::globalContext().allowTF32CuDNN()) {
  allow_tf32(false);
}

WithoutTf32::~WithoutTf32() {
  at::globalContext().setAllowTF32CuBLAS(products_);
  at::globalContext().setAllowTF32CuDNN(convolutions_);
}

// The phases need blocks of many sizes. In segments of fixed size, those take up to 1.7 times their own
// memory.
void open_gpu_for_training(c10::Device gpu) {
  constexpr int64_t kLeastFreeBytes = 64 << 20;
  const auto allocate = [&] { at::empty({kLeastFreeBytes}, at::device(gpu).dtype(at::kByte)); };
  const std::string users_own = c10::CachingAllocator::getAllocatorSettings();
  if (users_own.find("expandable_segments") == std::string::npos) {
    const std::string setting = users_own + (users_own.empty() ? "" : ",") + "expandable_segments:";
    try {
      c10::CachingAllocator::setAllocatorSettings(setting + "True");
      return allocate();
    } catch (const c10::Error&) {
      // Some virtual GPUs, and some drivers under WSL, can't map memory.
      c10::CachingAllocator::setAllocatorSettings(setting + "False");
    }
  }
  try {
    allocate();
  } catch (const c10::Error& error) {
    refuse_unavailable_card(error, gpu);
    throw;
  }
}

void refuse_unavailable_card(const std::exception& error, c10::Device gpu) {
  constexpr const char* kRemedy =
      "See what runs on it with nvidia-smi, or choose another card with CUDA_VISIBLE_DEVICES.";
  if (const auto shortage = find_memory_shortage(error, gpu); shortage && shortage->is_on_gpu)
    throw UserError("{} is full: it has too little free memory to start on. {}", device_name(gpu), kRemedy);
  if (std::string_view(error.what()).find("busy or unavailable") != std::string_view::npos) {
    throw UserError("{} is busy or unavailable. In Exclusive_Process mode, a card takes only one process. {}",
                    device_name(gpu), kRemedy);
  }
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

double gpu_bytes_held_elsewhere(c10::Device gpu) {
  size_t free = 0;
  size_t total = 0;
#ifdef TOPGAN_WITH_CUDA
  if (cudaMemGetInfo(&free, &total) != cudaSuccess) return 0;
#endif
  return static_cast<double>(total - free) -
         static_cast<double>(at::accelerator::getDeviceStats(gpu.index()).reserved_bytes.front().current);
}

// LibTorch has an error type only for its allocators.
std::optional<MemoryShortage> find_memory_shortage(const std::exception& error, c10::Device device) {
  if (dynamic_cast<const Error*>(&error) != nullptr) return {};  // It has its own advice.
  const auto says = [message = std::string_view(error.what())](const char* words) {
    return message.find(words) != std::string_view::npos;
  };
  const bool is_on_host =
      dynamic_cast<const std::bad_alloc*>(&error) != nullptr || says("can't allocate memory");
  if (is_on_host || dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr || says("out of memory")) {
    if (is_on_host || device.is_cpu()) return {{false, "ran out of memory on the host"}};
    return {{true, fmt::format("ran out of memory on {}", device.str())}};
  }
  // LibTorch passes over each cuDNN engine whose workspace it can't allocate, and so may be left with none.
  for (const char* words : {"unable to find an engine", "CUBLAS_STATUS_ALLOC_FAILED",
                            "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"}) {
    if (says(words))
      return {{true, fmt::format("probably ran out of memory on {} (\"{}\")", device.str(), words)}};
  }
  return {};
}

}  // namespace topgan::ops
