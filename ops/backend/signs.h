// All that a backward pass needs of an activation: whether each value was positive, and whether it was
// clamped.
#pragma once

#include "ops/backend/scalar_math.h"
#include "ops/backend/tensor_types.h"

namespace topgan::ops {

inline constexpr int kSignsPerByte = 4;

// For one pixel. Their order is the backend's own. A GPU thread that has a single channel needs a byte to
// itself.
TOPGAN_INLINE int64_t sign_bytes(Type type, int64_t channels) {
  return type != Type::kFloat64 && channels % 8 == 0 ? channels / kSignsPerByte : channels;
}

}  // namespace topgan::ops
