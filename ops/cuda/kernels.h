#pragma once

#include "ops/tables.h"

namespace topgan::ops::TOPGAN_CUDA_NAMESPACE {

int64_t bias_act_chunks(int64_t samples, int64_t pixels, int64_t channels);
void bias_act_forward(const BiasActForward& args, Stream stream);
void bias_act_backward(const BiasActBackward& args, Stream stream);
void upfirdn2d(const Upfirdn2d& args, Stream stream);
void warp(const Warp& args, Stream stream);

}  // namespace topgan::ops::TOPGAN_CUDA_NAMESPACE
