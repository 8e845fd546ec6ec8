// The process-wide choice behind --ops. dispatch.cpp holds it.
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

}  // namespace topgan::ops
