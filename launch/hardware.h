#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace topgan::launch {

struct GpuCapabilities {
  double memory_bytes = 0;  // In total, however much is free.
  bool has_tf32 = false;
};

// What this process may use of the machine.
struct Hardware {
  int cores = 1;
  int gpus = 0;           // Visible and usable.
  std::string gpu_fault;  // If there is a GPU that this build or driver can't use, the cause and its remedy.
  bool gpus_are_exclusive = false;  // Some are in Exclusive_Process mode, and so take one process each.
  std::vector<GpuCapabilities> capabilities;  // Of each GPU.
};

// A gpu_fault, or nothing if both LibTorch and the kernels have code for a card of this compute capability,
// such as 86. `libtorch_config` holds nvcc's flags, and `kernel_architectures` is like "80-real 90".
std::string describe_missing_code(std::string_view card, int capability, const std::string& libtorch_config,
                                  const std::string& kernel_architectures);

// Creates no CUDA context. Without `with_gpus`, doesn't wake the driver either.
Hardware find_hardware(bool with_gpus = true);

}  // namespace topgan::launch
