#include "ops/dispatch.h"

#ifdef TOPGAN_WITH_CUDA
#include <c10/cuda/CUDAStream.h>
#endif

#include <array>
#include <atomic>

#include "ops/activation.h"
#include "ops/conv2d_resample.h"
#include "ops/filtered_lrelu.h"

namespace topgan::ops {
namespace {

std::atomic<Implementation> chosen_implementation = Implementation::kFast;

const Backend*& overriding_backend(at::DeviceType type) {
  static std::array<const Backend*, c10::COMPILE_TIME_MAX_DEVICE_TYPES> backends{};
  return backends.at(static_cast<size_t>(type));
}

}  // namespace

void set_implementation(Implementation implementation) { chosen_implementation = implementation; }

Implementation implementation() { return chosen_implementation; }

std::string kernels_name(c10::Device device) { return backend_for(device).name; }

bool has_kernel(const Activation& activation) {
  const Nonlinearity kind = activation.nonlinearity;
  const bool piecewise_linear =
      kind == Nonlinearity::kLinear || kind == Nonlinearity::kRelu || kind == Nonlinearity::kLeakyRelu;
  return piecewise_linear && activation.gain > 0 && activation.alpha >= 0 && activation.alpha <= 1;
}

bool has_kernel(const Filter& filter) { return filter.is_separable() && filter.width() <= kMaxTaps; }

// The padding of a layer centres the fine grid on the input's. Its radial filter is the same left and right.
bool has_kernel(const FilteredLrelu& spec) {
  const auto& [up_filter, down_filter, up, down, padding, gain, slope, clamp, flip] = spec;
  if ((up != 2 && up != 4) || !up_filter.is_separable() || up_filter.width() != kPhaseTaps * up) return false;
  if (down != 2 || down_filter.height() != kRadialTaps || down_filter.width() != kRadialTaps) return false;
  for (int row = 0; !down_filter.is_separable() && row < kRadialTaps; ++row) {
    for (int column = 0; column < kRadialTaps / 2; ++column) {
      if (down_filter.tap(row, column) != down_filter.tap(row, kRadialTaps - 1 - column)) return false;
    }
  }
  return (padding.left - up / 2) % up == 0 && (padding.top - up / 2) % up == 0;
}

// A layer goes up with a true convolution, or goes down or keeps its size with a correlation.
bool has_kernel(const Resampling& resampling) {
  const auto& [filter, up, down, padding, groups, flip_weight, flip_filter] = resampling;
  if (groups != 1 || flip_filter) return false;
  if (up > 1) return down == 1 && !flip_weight;
  const bool symmetric =
      padding.left == padding.right && padding.top == padding.bottom && padding.left >= 0 && padding.top >= 0;
  return flip_weight && symmetric;
}

// With that much padding at the far sides, the filter reads every pixel.
bool has_fused_kernel(const Filter& filter, const FirOptions& options, int64_t factor) {
  const auto& [up, down, padding, flip, gain] = options;
  const auto [left, right, top, bottom] = padding;
  return filter.is_separable() && filter.width() == kBlurTaps && up.x * up.y == 1 && down.x == factor &&
         down.y == factor && std::min(left, top) >= 0 && std::min(right, bottom) >= factor - 1 &&
         std::max({left, right, top, bottom}) < kBlurTaps;
}

// Images are augmented before the discriminator casts them to half precision.
bool has_warp_kernel(at::ScalarType type) { return type == at::kFloat || type == at::kDouble; }

std::vector<const Backend*> usable_cpu_backends() {
  std::vector<const Backend*> backends;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    backends.push_back(&avx512::kBackend);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) backends.push_back(&avx2::kBackend);
#endif
  backends.push_back(&plain::kBackend);
  return backends;
}

const Backend& backend_for(at::Device device) {
  if (const Backend* chosen = overriding_backend(device.type())) return *chosen;
#ifdef TOPGAN_WITH_CUDA
  if (device.is_cuda()) return cuda::kBackend;
#endif
  TORCH_CHECK(device.is_cpu(), "this build has no kernels for the device ", device);
  static const Backend* const fastest = usable_cpu_backends().front();
  return *fastest;
}

void override_backend(at::DeviceType type, const Backend* kernels) { overriding_backend(type) = kernels; }

Stream current_stream([[maybe_unused]] at::Device device) {
#ifdef TOPGAN_WITH_CUDA
  if (device.is_cuda()) return c10::cuda::getCurrentCUDAStream(device.index()).stream();
#endif
  return nullptr;
}

Type kernel_type(at::ScalarType type) {
  switch (type) {
    case at::kFloat:
      return Type::kFloat32;
    case at::kDouble:
      return Type::kFloat64;
    case at::kHalf:
      return Type::kFloat16;
    case at::kBFloat16:
      return Type::kBfloat16;
    default:
      TORCH_CHECK(false, "the ops take floating-point tensors, not ", type);
  }
}

at::Tensor dense(const at::Tensor& x) {
  const at::Tensor packed = x.contiguous(dense_format(x));
  return reinterpret_cast<uintptr_t>(packed.const_data_ptr()) % 16 == 0 ? packed
                                                                        : packed.clone(dense_format(x));
}

void check_device_and_type(at::Device device, const at::Tensor& tensor, at::ScalarType type) {
  TORCH_CHECK(tensor.device() == device && tensor.scalar_type() == type, "a kernel expected ", type, " on ",
              device, ", but got ", tensor.scalar_type(), " on ", tensor.device());
}

}  // namespace topgan::ops
