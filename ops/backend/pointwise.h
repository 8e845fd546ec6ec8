// One pass over the features that takes each element by itself. It may read and write a picture of a few
// colours beside them, sum over the pixels, and filter its result. pointwise_formulas.h says what is
// computed.
#pragma once

#include "ops/backend/activation.h"
#include "ops/backend/branch.h"
#include "ops/backend/signs.h"
#include "ops/backend/tensor_types.h"

namespace topgan::ops {

inline constexpr int kMaxColours = 4;

// The per-channel terms of bias_act. Each colour has a row of the toRGB weight.
enum BiasActTerm : uint8_t { kBias, kInputScale, kNoiseStrength, kOutputScale, kToRgb };

// A call takes the first 1, 4 or 8 of them.
inline constexpr int kBiasTerms = kBias + 1;
inline constexpr int kStyleTerms = kOutputScale + 1;
inline constexpr int kAllTerms = kToRgb + kMaxColours;

// from_rgb has a bias, and a row of its weight for each colour.
inline constexpr int kFromRgbWeight = kBias + 1;
inline constexpr int kFromRgbTerms = kFromRgbWeight + kMaxColours;

// A row of values for each sample.
struct PerSample {
  const void* data;
  int64_t stride;  // 0 if the samples share one row.
  float absent;    // The value of all, if `data` is null.

  template <class Real>
  TOPGAN_INLINE Real at(int64_t sample, int64_t index) const {
    return data != nullptr ? static_cast<const Real*>(data)[sample * stride + index] : absent;
  }
};

template <class Real>
TOPGAN_INLINE void copy_term(const PerSample term, int64_t sample, int64_t count, Real* target) {
  for (int64_t i = 0; i < count; ++i) target[i] = term.at<Real>(sample, i);
}

enum class Formula : uint8_t {
  kBiasAct,
  kSlope,  // The backward pass of a kBiasAct with only a bias.
  kBiasActBackward,
  kBiasActDoubleBackward,
  kFromRgb,
  kFromRgbBackward
};

// How a backend cuts a sample into units of work, each of which leaves a partial sum.
struct PointwiseSplit {
  int64_t chunks;  // Of the pixels.
  int64_t channel_groups;
};

// A null input counts as zeros, and a null output is not wanted.
struct Pointwise {
  static constexpr const char* kName = "pointwise";
  static constexpr int kMaxInputs = 3, kMaxOutputs = 2;

  Formula formula;
  Type type;
  int64_t samples, pixels, channels;
  int colours, term_count;
  Slopes slopes;
  PointwiseSplit split;
  const void* inputs[kMaxInputs];
  void* outputs[kMaxOutputs];
  const void* rgb_input;  // [samples, pixels, colours]
  void* rgb_output;       // [channel_groups, samples, pixels, colours]
  PerSample noise;        // Over the pixels.
  // Over the channels. A double backward has the gradients of the terms' gradients from kAllTerms on.
  PerSample terms[2 * kAllTerms];
  void* sums;      // [samples, chunks, term_count, channels]: the terms' gradients.
  uint8_t* signs;  // With only a bias, kBiasAct writes them. kSlope reads them.
  // For kSlope and kFromRgbBackward: its result adds to dy, if it has an x.
  Upfirdn2d branch;
  // If it has a y, it filters the first output, whether or not that is kept. It has kBlurTaps, reads every
  // pixel, and pads by less than its length. with_filtered_formula lists its formulas and factors.
  Upfirdn2d filter;
};

}  // namespace topgan::ops
