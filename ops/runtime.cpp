#include "ops/runtime.h"

#include <ATen/Parallel.h>
#include <malloc.h>

#ifdef TOPGAN_WITH_CUDA
#include <ATen/cuda/CUDAContextLight.h>
#endif

#include <atomic>
#include <climits>

#include "ops/dispatch.h"

namespace topgan::ops {
namespace {

std::atomic<Implementation> chosen_implementation = Implementation::kFast;

}  // namespace

void set_implementation(Implementation implementation) { chosen_implementation = implementation; }

Implementation implementation() { return chosen_implementation; }

std::string kernels_name(c10::Device device) { return kernels_for(device).name; }

std::string device_name(c10::Device device) {
#ifdef TOPGAN_WITH_CUDA
  if (device.is_cuda())
    return c10::str(at::cuda::getDeviceProperties(device.index())->name, " (", device, ")");
#endif
  return device.str();
}

void tune_process(int threads) {
  at::set_num_threads(threads);
  // Every iteration asks for the same buffers again, and fresh pages cost more than the work done in them.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
  // Decaying moments and gradients reach the subnormal numbers, on which many processors are very slow.
#pragma omp parallel
  at::globalContext().setFlushDenormal(true);
}

}  // namespace topgan::ops
