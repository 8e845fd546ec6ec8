// The signs of a vector of channels: a bit for each that was positive, and then one for each that was
// clamped. They must be read in the vectors in which they were written, which are those of for_lanes.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "ops/backend/activation.h"
#include "ops/backend/signs.h"
#include "ops/cpu/simd.h"

namespace topgan::ops::TOPGAN_BACKEND {

TOPGAN_INLINE int64_t sign_stride(int64_t channels) { return ceil_div(channels, kSignsPerByte); }

template <class Real, class V>
class VectorSigns {
 public:
  TOPGAN_INLINE static void store(uint8_t* pixel, uint64_t channel, V activated,
                                  const PiecewiseLinear<Real>& activation) {
    const uint32_t bits = bits_of(activated > V{}) | bits_of(activation.is_clamped(activated)) << kLanes;
    uint8_t* first = pixel + channel / kSignsPerByte;
    if constexpr (kLanes >= kSignsPerByte) {
      // Unlike memcpy, a typed store can't alias the pointers and sizes that the loop around it reads.
      Simd<Word, 1>::store(reinterpret_cast<Word*>(first), static_cast<Word>(bits));
    } else {
      *first = (shift_of(channel) == 0 ? 0 : *first) | bits << shift_of(channel);
    }
  }

  TOPGAN_INLINE static V slope(const uint8_t* pixel, uint64_t channel,
                               const PiecewiseLinear<Real>& activation) {
    Word word;
    std::memcpy(&word, pixel + channel / kSignsPerByte, sizeof(word));
    const uint32_t bits = kLanes >= kSignsPerByte ? word : word >> shift_of(channel);
    constexpr std::make_integer_sequence<int, kLanes> kEach;
    return activation.template slope_by_signs<V>(mask_of<0>(bits, kEach), mask_of<kLanes>(bits, kEach));
  }

 private:
  static constexpr int kLanes = std::is_same_v<V, Real> ? 1 : kLanesOf<Real>;
  using Word = std::conditional_t<kLanes == 16, uint32_t, std::conditional_t<kLanes == 8, uint16_t, uint8_t>>;

  TOPGAN_INLINE static uint64_t shift_of(uint64_t channel) { return 2 * (channel % kSignsPerByte); }

  template <class Mask>
  TOPGAN_INLINE static uint32_t bits_of(Mask mask) {
#if defined(__AVX512F__)
    if constexpr (kLanes == 16) return _mm512_movepi32_mask(__builtin_bit_cast(__m512i, mask));
#elif defined(__AVX2__)
    if constexpr (kLanes == 8) return _mm256_movemask_ps(__builtin_bit_cast(__m256, mask));
#endif
    if constexpr (kLanes == 1) {
      return mask;
    } else {
      uint32_t bits = 0;
      for (int lane = 0; lane < kLanes; ++lane) bits |= mask[lane] & 1 << lane;
      return bits;
    }
  }

  template <int kFirst, int... kLane>
  TOPGAN_INLINE static auto mask_of(uint32_t bits, std::integer_sequence<int, kLane...> /*lanes*/) {
    if constexpr (kLanes == 1) {
      return (bits & 1U << kFirst) != 0;
    } else {
      using Bits = Vector<std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>, kLanes>;
      return (Bits{(1U << (kFirst + kLane))...} & bits) != 0;
    }
  }
};

}  // namespace topgan::ops::TOPGAN_BACKEND
