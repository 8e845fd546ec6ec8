// What the CUDA kernels share: 16-byte accesses and launching.
// No kernel adds floating-point numbers atomically, so each gives the same bits every time.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <initializer_list>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "ops/backend/backend.h"

namespace topgan::ops::TOPGAN_BACKEND {

inline constexpr int kBlockThreads = 256;
inline constexpr int64_t kMaxBlocksYZ = 65535;

// kWidth consecutive channels, moved in one access.
template <class T, int kWidth>
struct alignas(sizeof(T) * kWidth) Pack {
  T elements[kWidth];

  __device__ static Pack load(const void* base, int64_t element) {
    return *reinterpret_cast<const Pack*>(static_cast<const T*>(base) + element);
  }
  __device__ void store(void* base, int64_t element) const {
    *reinterpret_cast<Pack*>(static_cast<T*>(base) + element) = *this;
  }
  __device__ RealOf<T> get(int i) const { return static_cast<RealOf<T>>(elements[i]); }
  __device__ void set(int i, RealOf<T> value) { elements[i] = static_cast<T>(value); }
};

// The index of this thread along x, over the whole grid.
__device__ inline int64_t thread_index() { return int64_t{blockIdx.x} * kBlockThreads + threadIdx.x; }

inline dim3 blocks(int64_t x, int64_t y = 1, int64_t z = 1) {
  if (x > INT32_MAX || y > kMaxBlocksYZ || z > kMaxBlocksYZ)
    throw std::length_error("too large for a CUDA grid");
  return {static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z)};
}

template <class Args>
void launch(void (*kernel)(Args), dim3 grid, Stream stream, const Args& args) {
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = grid;
  config.blockDim = dim3(kBlockThreads);
  config.stream = static_cast<cudaStream_t>(stream);
  const cudaError_t status = cudaLaunchKernelEx(&config, kernel, args);
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("a CUDA kernel did not start: ") + cudaGetErrorString(status));
  }
}

// Calls body(T{}, width) with 16 bytes' worth of channels if the images allow that, or else with 1.
template <class Body>
void with_packs(Type type, int64_t channels, std::initializer_list<const void*> images, const Body& body) {
  bool aligned = true;
  for (const void* image : images) aligned = aligned && reinterpret_cast<uintptr_t>(image) % 16 == 0;
  with_type<__half, __nv_bfloat16>(type, [&](auto element) {
    constexpr int kWidth = 16 / sizeof(element);
    if (aligned && channels % kWidth == 0) return body(element, std::integral_constant<int, kWidth>{});
    body(element, std::integral_constant<int, 1>{});
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
