// Process-wide choices about how the ops run.
#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <string>

namespace topgan::ops {

enum class Implementation : uint8_t {
  kFast,       // The project's kernels.
  kReference,  // Plain compositions of LibTorch's operators, which define each op.
};

void set_implementation(Implementation implementation);
Implementation implementation();

// Which fast kernels serve a device, such as "avx2" or "cuda".
std::string kernels_name(c10::Device device);

// Such as "NVIDIA H100 (cuda:0)".
std::string device_name(c10::Device device);

// Sets this process up for training speed on `threads` CPU threads. Call it once, from the thread that
// trains, before any tensor exists.
void tune_process(int threads);

}  // namespace topgan::ops
