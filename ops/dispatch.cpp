#include "ops/dispatch.h"

#ifdef TOPGAN_WITH_CUDA
#include <c10/cuda/CUDAStream.h>
#endif

#include <array>

#include "ops/tables.h"

namespace topgan::ops {
namespace {

const Kernels*& overriding_kernels(at::DeviceType type) {
  static std::array<const Kernels*, c10::COMPILE_TIME_MAX_DEVICE_TYPES> tables{};
  return tables.at(static_cast<size_t>(type));
}

}  // namespace

std::vector<const Kernels*> usable_cpu_kernels() {
  std::vector<const Kernels*> tables;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    tables.push_back(&avx512::kKernels);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) tables.push_back(&avx2::kKernels);
#endif
  tables.push_back(&plain::kKernels);
  return tables;
}

const Kernels& kernels_for(at::Device device) {
  if (const Kernels* chosen = overriding_kernels(device.type())) return *chosen;
#ifdef TOPGAN_WITH_CUDA
  if (device.is_cuda()) return cuda::kKernels;
#endif
  TORCH_CHECK(device.is_cpu(), "this build has no kernels for the device ", device);
  static const Kernels* const fastest = usable_cpu_kernels().front();
  return *fastest;
}

void override_kernels(at::DeviceType type, const Kernels* kernels) { overriding_kernels(type) = kernels; }

Stream current_stream([[maybe_unused]] at::Device device) {
#ifdef TOPGAN_WITH_CUDA
  if (device.is_cuda()) return c10::cuda::getCurrentCUDAStream(device.index()).stream();
#endif
  return nullptr;
}

Type kernel_type(const at::Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kFloat:
      return Type::kFloat32;
    case at::kDouble:
      return Type::kFloat64;
    case at::kHalf:
      return Type::kFloat16;
    case at::kBFloat16:
      return Type::kBfloat16;
    default:
      TORCH_CHECK(false, "the ops take floating-point tensors, not ", tensor.scalar_type());
  }
}

void check_beside(const at::Tensor& image, const at::Tensor& tensor, at::ScalarType type) {
  TORCH_CHECK(tensor.device() == image.device() && tensor.scalar_type() == type, "a kernel expected ", type,
              " on ", image.device(), ", but got ", tensor.scalar_type(), " on ", tensor.device());
}

}  // namespace topgan::ops
