#pragma once

#include <cuda_runtime_api.h>

#include <string>

namespace topgan::mock {

// Gives a launch of one of the project's kernels to the emulator. `kernel` is its demangled name.
void submit_kernel(const std::string& kernel, const void* argument, cudaStream_t stream);

}  // namespace topgan::mock
