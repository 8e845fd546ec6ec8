#pragma once

#include <string>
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

// Creates no CUDA context. Without `with_gpus`, doesn't wake the driver either.
Hardware find_hardware(bool with_gpus = true);

}  // namespace topgan::launch
