// The headers of this folder hold the arithmetic that the CPU and CUDA kernels share.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/philox.h"

namespace topgan::ops {

TOPGAN_INLINE constexpr int64_t ceil_div(int64_t dividend, int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

template <class T>
TOPGAN_INLINE constexpr T lesser(T first, T second) {
  return second < first ? second : first;
}

template <class T>
TOPGAN_INLINE constexpr T greater(T first, T second) {
  return second > first ? second : first;
}

// NaN becomes `low`, so the result is always safe to turn into an index.
template <class T>
TOPGAN_INLINE constexpr T bounded(T value, T low, T high) {
  return lesser(greater(low, value), high);
}

}  // namespace topgan::ops
