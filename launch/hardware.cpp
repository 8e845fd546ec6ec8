#include "launch/hardware.h"

#ifdef TOPGAN_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string_view>

#include "base/machine.h"
#include "base/text.h"

namespace topgan::launch {
namespace {

bool has_visible_nvidia_card() {
  const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES");
  if (chosen != nullptr && (*chosen == '\0' || *chosen == '-')) return false;
  std::error_code ignored;
  return std::ranges::any_of(std::filesystem::directory_iterator("/dev", ignored), [](const auto& entry) {
    const std::string name = entry.path().filename();
    constexpr std::string_view kStem = "nvidia";
    return name.starts_with(kStem) && name.find_first_of("0123456789") == kStem.size();
  });
}

#ifdef TOPGAN_WITH_CUDA

// Machine code ("80-real") runs within its major version, and PTX ("80", "80-virtual") on anything later.
bool is_built_for(int capability) {
  std::istringstream architectures(TOPGAN_CUDA_ARCHITECTURES);
  for (std::string architecture; architectures >> architecture;) {
    int built = 0;  // Stays so for "native" and "all".
    std::istringstream(architecture) >> built;
    if (built <= capability && (built / 10 == capability / 10 || !architecture.ends_with("-real")))
      return true;
  }
  return false;
}

void find_gpus(Hardware& hardware) {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error != cudaSuccess) {
    cudaGetLastError();
    if (error != cudaErrorNoDevice && has_visible_nvidia_card()) {
      hardware.gpu_fault = fmt::format(
          "CUDA says \"{}\". Install a driver for CUDA {}, or build with a LibTorch that suits this one",
          cudaGetErrorString(error), CUDART_VERSION / 1000);
    }
    return;
  }
  for (int index = 0; index < count; ++index) {
    int mode = cudaComputeModeDefault;
    cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, index);
    if (mode == cudaComputeModeExclusiveProcess) hardware.gpus_are_exclusive = true;
    cudaDeviceProp card{};
    if (cudaGetDeviceProperties(&card, index) != cudaSuccess) continue;
    const int capability = card.major * 10 + card.minor;
    if (!is_built_for(capability)) {
      hardware.gpu_fault = fmt::format(
          "the {} needs code for sm_{}, and this build has {}. Build with CUDAARCHS={}, or hide the card "
          "with CUDA_VISIBLE_DEVICES",
          card.name, capability, TOPGAN_CUDA_ARCHITECTURES, capability);
      return;
    }
    hardware.capabilities.push_back({static_cast<double>(card.totalGlobalMem), card.major >= 8});
  }
  hardware.gpus = count;
}

#else

void find_gpus(Hardware& hardware) {
  if (has_visible_nvidia_card()) {
    hardware.gpu_fault = "this build is CPU-only. Install the CUDA toolkit and build again";
  }
}

#endif

}  // namespace

Hardware find_hardware(bool with_gpus) {
  Hardware hardware{.cores = usable_cores()};
  if (with_gpus) find_gpus(hardware);
  return hardware;
}

}  // namespace topgan::launch
