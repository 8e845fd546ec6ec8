#pragma once

#include <type_traits>

#include "ops/backend/scalar_math.h"

namespace topgan::ops {

// A linear function, ReLU or leaky ReLU times its gain: the slope on each side of zero. positive ≥ negative ≥
// 0.
struct Slopes {
  double positive, negative;
  double clamp;
};

// V is Real, or a SIMD vector of it. NaN stays NaN, so that a diverging network is seen to diverge.
template <class Real>
struct PiecewiseLinear {
  Real positive, negative, clamp;

  TOPGAN_INLINE explicit PiecewiseLinear(const Slopes& slopes)
      : positive(slopes.positive), negative(slopes.negative), clamp(slopes.clamp) {}

  template <class V>
  TOPGAN_INLINE V operator()(V input) const {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 860
    // The same in four instructions, where the comparisons take seven.
    if constexpr (std::is_same_v<V, float>) {
      asm("max.NaN.f32 %0, %1, %2;" : "=f"(input) : "f"(input * positive), "f"(input * negative));
      asm("min.NaN.xorsign.abs.f32 %0, %0, %1;" : "+f"(input) : "f"(clamp));
      return input;
    }
#endif
    const V value = input * unclipped_slope(input);
    const V limit = -V{} + clamp;
    const V below = limit < value ? limit : value;
    return -limit > below ? -limit : below;
  }

  template <class V>
  TOPGAN_INLINE V slope(V input) const {
    const V unclipped = unclipped_slope(input);
    const V value = input * unclipped;
    const V limit = -V{} + clamp;
    return ((value >= limit) | (value <= -limit)) ? V{} : unclipped;
  }

 private:
  template <class V>
  TOPGAN_INLINE V unclipped_slope(V input) const {
    return input > V{} ? -V{} + positive : -V{} + negative;
  }
};

}  // namespace topgan::ops
