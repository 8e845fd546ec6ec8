#pragma once

#include "ops/kernels.h"

namespace topgan::ops::emulated {

// The CUDA kernels, on memory of the host.
extern const Kernels kKernels;

}  // namespace topgan::ops::emulated
