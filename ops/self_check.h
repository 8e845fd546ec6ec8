#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <string>
#include <vector>

namespace topgan::ops {

// Runs each of a device's kernels on a small problem, forward and backward, in float32 and in `half`, and
// compares it with its reference on the CPU. Returns what went wrong, each line beginning with the kernel's
// name. Throws UserError if the device is full or busy, which is no fault of a kernel.
std::vector<std::string> check_kernels(c10::Device device, c10::ScalarType half);

// The same as a clause that names the card, or nothing if all are sound.
std::string describe_kernel_faults(c10::Device device, c10::ScalarType half);

}  // namespace topgan::ops
