#pragma once

#include "ops/backend/scalar_math.h"

namespace topgan::ops {

enum class Distribution : uint8_t { kUniform, kNormal };

struct RandomFill {
  static constexpr const char* kName = "random_fill";

  Distribution distribution;
  uint64_t key;
  const int64_t* step;
  int64_t first_sample, samples, values_per_sample;
  float* values;
};

inline constexpr int kValuesPerDraw = 4;

// In [0, 1), with all of a float's 24 bits.
TOPGAN_INLINE float unit_interval(uint32_t bits) { return static_cast<float>(bits >> 8) * 0x1p-24F; }

TOPGAN_INLINE void box_muller(float& first, float& second) {
  const float radius = sqrtf(-2 * logf(1 - first));
#ifdef __CUDA_ARCH__
  sincospif(2 * second, &first, &second);  // Unlike sincosf, it needs no stack for reducing large angles.
#else
  sincosf(6.2831853F * second, &first, &second);
#endif
  first *= radius;
  second *= radius;
}

// Writes the values that one Philox draw gives.
TOPGAN_INLINE void fill_draw(const RandomFill& fill, int64_t sample, int64_t draw) {
  const auto step = static_cast<uint64_t>(*fill.step);
  const Bits128 bits =
      philox(fill.key, {static_cast<uint32_t>(draw), static_cast<uint32_t>(fill.first_sample + sample),
                        static_cast<uint32_t>(step), static_cast<uint32_t>(step >> 32)});
  float values[kValuesPerDraw] = {unit_interval(bits.a), unit_interval(bits.b), unit_interval(bits.c),
                                  unit_interval(bits.d)};
  if (fill.distribution == Distribution::kNormal) {
    box_muller(values[0], values[1]);
    box_muller(values[2], values[3]);
  }
  const int64_t first = draw * kValuesPerDraw;
  for (int i = 0; i < kValuesPerDraw; ++i) {
    if (first + i < fill.values_per_sample)
      fill.values[sample * fill.values_per_sample + first + i] = values[i];
  }
}

}  // namespace topgan::ops
