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

// To ±limit. V is Real, or a SIMD vector of it. NaN stays NaN.
template <class V, class Real>
TOPGAN_INLINE V clip(V value, Real limit) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 860
  // The same in one instruction, where the comparisons take four.
  if constexpr (std::is_same_v<V, float>) {
    asm("min.NaN.xorsign.abs.f32 %0, %0, %1;" : "+f"(value) : "f"(limit));
    return value;
  }
#endif
  const V limits = -V{} + limit;
  const V below = limits < value ? limits : value;
  return -limits > below ? -limits : below;
}

// V is Real, or a SIMD vector of it. NaN stays NaN, so that a diverging network is seen to diverge.
template <class Real>
struct PiecewiseLinear {
  Real positive, negative, clamp;

  TOPGAN_INLINE explicit PiecewiseLinear(const Slopes& slopes)
      : positive(slopes.positive), negative(slopes.negative), clamp(slopes.clamp) {}

  template <class V>
  TOPGAN_INLINE V operator()(V input) const {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 860
    // The same in three instructions, without a comparison.
    if constexpr (std::is_same_v<V, float>) {
      asm("max.NaN.f32 %0, %1, %2;" : "=f"(input) : "f"(input * positive), "f"(input * negative));
      return clip(input, clamp);
    }
#endif
    return clip(input * unclipped_slope(input), clamp);
  }

  template <class V>
  TOPGAN_INLINE auto is_clamped(V value) const {
    const V limit = -V{} + clamp;
    if constexpr (std::is_same_v<V, Real>) {
      return std::fabs(value) >= limit;
    } else {
      return (value >= limit) | (value <= -limit);
    }
  }

  template <class V>
  TOPGAN_INLINE V slope(V input) const {
    const V unclipped = unclipped_slope(input);
    return is_clamped(input * unclipped) ? V{} : unclipped;
  }

  template <class V, class Mask>
  TOPGAN_INLINE V slope_by_signs(Mask was_positive, Mask was_clamped) const {
    const V unclipped = was_positive ? -V{} + positive : -V{} + negative;
    return was_clamped ? V{} : unclipped;
  }

 private:
  template <class V>
  TOPGAN_INLINE V unclipped_slope(V input) const {
    return input > V{} ? -V{} + positive : -V{} + negative;
  }
};

}  // namespace topgan::ops
