// Not the standard library's versions, which CUDA can't call, and which the CPU backends would leave out of
// line.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/philox.h"

namespace topgan::ops {

TOPGAN_INLINE constexpr int64_t ceil_div(int64_t dividend, int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

TOPGAN_INLINE constexpr int64_t round_up(int64_t count, int64_t multiple) {
  return ceil_div(count, multiple) * multiple;
}

template <class T>
TOPGAN_INLINE constexpr T min(T first, T second) {
  return second < first ? second : first;
}

template <class T>
TOPGAN_INLINE constexpr T max(T first, T second) {
  return second > first ? second : first;
}

// NaN becomes `low`, so the result is always safe to turn into an index.
template <class T>
TOPGAN_INLINE constexpr T clamp(T value, T low, T high) {
  return min(max(low, value), high);
}

}  // namespace topgan::ops
