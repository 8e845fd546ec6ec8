#pragma once

#include "ops/backend/scalar_math.h"
#include "ops/backend/tensor_types.h"

namespace topgan::ops {

inline constexpr int kMaxScaledOutputs = 2;

// A linear function, ReLU or leaky ReLU times its gain: the slope on each side of zero. Neither is negative.
struct Slopes {
  double positive, negative;
  double clamp;
};

// What the forward and backward pass of bias_act share. Null pointers stand for absent terms.
struct BiasActProblem {
  Type type;
  int64_t samples, pixels, channels;
  int64_t chunks;  // The pixels of a sample are cut into this many equal units of work.
  Slopes slopes;
  const void* x;
  const void* scale;  // [samples, channels]
  const void* bias;   // [channels]
  const void* noise;  // [samples, pixels], with noise_stride between samples
  int64_t noise_stride;
  const void* noise_strength;
  int outputs;
  const void* output_scales[kMaxScaledOutputs];  // [samples, channels]
};

struct BiasActForward {
  BiasActProblem problem;
  void* y[kMaxScaledOutputs];
};

// The per-channel sums of the backward pass. Each is the gradient of the term that it is named after.
enum BiasActSum : uint8_t { kBiasSum, kScaleSum, kNoiseStrengthSum, kOutputScaleSum };
inline constexpr int kBiasActSums = kOutputScaleSum + kMaxScaledOutputs;

struct BiasActBackward {
  BiasActProblem problem;
  // problem.x is the output, not the input. That is enough if the only term is a bias, and then kBiasSum is
  // the only sum.
  bool from_output;
  const void* dy[kMaxScaledOutputs];
  void* dx;    // May be null.
  void* sums;  // [samples, chunks, 1 or kBiasActSums, channels]; may be null.
};

template <class V>
struct Activated {
  V value, slope;
};

// Keeps NaN, so that a diverging network is seen to diverge.
template <class V, class Real>
TOPGAN_INLINE Activated<V> clipped(V value, V slope, Real clamp) {
  const V limit = V{} + clamp;
  const V below = value > limit ? limit : value;
  return {below < -limit ? -limit : below, ((value >= limit) | (value <= -limit)) ? V{} : slope};
}

// V is Real, or a SIMD vector of it.
template <class Real>
struct PiecewiseLinear {
  Real positive, negative, clamp;

  TOPGAN_INLINE explicit PiecewiseLinear(const Slopes& slopes)
      : positive(slopes.positive), negative(slopes.negative), clamp(slopes.clamp) {}

  template <class V>
  TOPGAN_INLINE Activated<V> operator()(V input) const {
    const V slope = input > V{} ? V{} + positive : V{} + negative;
    return clipped<V>(input * slope, slope, clamp);
  }

  // The output has the input's sign.
  template <class V>
  TOPGAN_INLINE V slope_at_output(V output) const {
    return clipped<V>(output, output > V{} ? V{} + positive : V{} + negative, clamp).slope;
  }
};

// One unit of work of bias_act: its pixels, the terms of its sample, and the activation.
template <class Real>
struct BiasActChunk {
  int64_t begin, end;  // Pixels, counted within the sample.
  int64_t origin;      // The sample's first element.
  const Real* scale;
  const Real* bias;
  const Real* noise;
  Real noise_strength;
  const Real* output_scales[kMaxScaledOutputs];
  PiecewiseLinear<Real> activation;

  TOPGAN_INLINE BiasActChunk(const BiasActProblem& problem, int64_t index) : activation(problem.slopes) {
    const int64_t sample = index / problem.chunks;
    const int64_t length = ceil_div(problem.pixels, problem.chunks);
    begin = (index - sample * problem.chunks) * length;
    end = min(begin + length, problem.pixels);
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
