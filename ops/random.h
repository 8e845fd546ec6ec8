#pragma once

#include <ATen/core/Tensor.h>

#include "ops/backend/random.h"

namespace topgan::ops {

// Random float32 values of the given shape, on the device of `step` (an int64 scalar). Row i depends only on
// the key, the step and first_sample + i, so a batch is the same however it is split. Uniform values lie in
// [0, 1).
at::Tensor keyed_random(Distribution distribution, uint64_t key, const at::Tensor& step, int64_t first_sample,
                        at::IntArrayRef shape);

}  // namespace topgan::ops
