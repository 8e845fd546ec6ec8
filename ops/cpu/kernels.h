// The sources of this folder are compiled once per instruction set, each time into the namespace TOPGAN_ISA.
// They must not leave an out-of-line copy of any function from a shared header, such as std::vector's: the
// linker might pick that copy for a processor that can't run it.
#pragma once

#include "ops/kernels.h"

namespace topgan::ops::TOPGAN_ISA {

int64_t bias_act_chunks(int64_t samples, int64_t pixels, int64_t channels);
void bias_act_forward(const BiasActForward& args, Stream stream);
void bias_act_backward(const BiasActBackward& args, Stream stream);
void upfirdn2d(const Upfirdn2d& args, Stream stream);
void warp(const Warp& args, Stream stream);
void winograd(const Convolution& conv);
void pointwise(const Convolution& conv);

// With fewer elements than this, waking the other threads costs more than it saves.
inline constexpr int64_t kParallelElements = 16384;

}  // namespace topgan::ops::TOPGAN_ISA
