#pragma once

#include "ops/formulas/scalar.h"
#include "ops/kernels.h"

namespace topgan::ops {

// One unit of work of bias_act: its pixels, and the terms of its sample.
template <class Real>
struct BiasActChunk {
  int64_t begin, end;  // Pixels, counted within the sample.
  int64_t origin;      // The sample's first element.
  const Real* scale;
  const Real* bias;
  const Real* noise;
  Real noise_strength;
  const Real* output_scales[kMaxScaledOutputs];

  TOPGAN_INLINE BiasActChunk(const BiasActProblem& problem, int64_t index) {
    const int64_t sample = index / problem.chunks;
    const int64_t length = ceil_div(problem.pixels, problem.chunks);
    begin = (index - sample * problem.chunks) * length;
    end = lesser(begin + length, problem.pixels);
    origin = sample * problem.pixels * problem.channels;
    scale = advanced(problem.scale, sample * problem.channels);
    bias = advanced(problem.bias, 0);
    noise = advanced(problem.noise, sample * problem.noise_stride);
    noise_strength = problem.noise_strength != nullptr ? *advanced(problem.noise_strength, 0) : 1;
    for (int i = 0; i < kMaxScaledOutputs; ++i) {
      output_scales[i] = advanced(problem.output_scales[i], sample * problem.channels);
    }
  }

  TOPGAN_INLINE Real noise_at(int64_t pixel) const { return noise != nullptr ? noise[pixel] : 0; }

 private:
  TOPGAN_INLINE static const Real* advanced(const void* term, int64_t count) {
    return term != nullptr ? static_cast<const Real*>(term) + count : nullptr;
  }
};

}  // namespace topgan::ops
