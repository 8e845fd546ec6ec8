// The kernel tables that a build can hold.
#pragma once

#include "ops/kernels.h"

// The tests compile the CUDA sources a second time, for their emulator, under another name.
#ifndef TOPGAN_CUDA_NAMESPACE
#define TOPGAN_CUDA_NAMESPACE cuda
#endif

namespace topgan::ops {

namespace plain {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}
namespace TOPGAN_CUDA_NAMESPACE {
extern const Kernels kKernels;
}

}  // namespace topgan::ops
