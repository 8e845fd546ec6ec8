// The signs of a pack of channels: a bit for each that was positive, and then one for each that was clamped.
#pragma once

#include "ops/cuda/launch.cuh"

namespace topgan::ops::TOPGAN_BACKEND {

template <int kWidth>
struct PackSigns {
  using Word = std::conditional_t<kWidth == 8, uint16_t, uint8_t>;

  unsigned bits = 0;

  // `element` is the index of the pack's first value among the features.
  __device__ static PackSigns load(const uint8_t* signs, uint64_t element) {
    return {reinterpret_cast<const Word*>(signs)[element / kWidth]};
  }

  __device__ void store(uint8_t* signs, uint64_t element) const {
    reinterpret_cast<Word*>(signs)[element / kWidth] = static_cast<Word>(bits);
  }

  template <class Real>
  __device__ void set(int i, Real activated, const PiecewiseLinear<Real>& activation) {
    if (activated > 0) bits |= 1U << i;
    if (activation.is_clamped(activated)) bits |= 1U << (kWidth + i);
  }

  template <class Real>
  __device__ Real slope(int i, const PiecewiseLinear<Real>& activation) const {
    return activation.template slope_by_signs<Real>((bits & 1U << i) != 0, (bits & 1U << (kWidth + i)) != 0);
  }
};

}  // namespace topgan::ops::TOPGAN_BACKEND
