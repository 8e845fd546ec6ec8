#pragma once

#include "ops/backend/pointwise.h"
#include "ops/backend/upfirdn2d.h"

namespace topgan::ops {

inline constexpr int kBlurTaps = 4;

enum class BlurPass : uint8_t {
  kBlurFirst,             // y = bias_act(blur(x)), with kStyleTerms.
  kBiasActFirst,          // y = blur(bias_act(x)), with a bias only.
  kBiasActFirstBackward,  // y = blur(x) times the activation's slope at `unblurred` plus the bias.
};

// A FIR of kBlurTaps that keeps the resolution, and bias_act, in one pass.
struct BlurBiasAct {
  static constexpr const char* kName = "blur_bias_act";

  BlurPass pass;
  Upfirdn2d blur;  // Without an addend. It pads each side by less than its length.
  Slopes slopes;
  PerSample terms[kStyleTerms];
  PerSample noise;
  void* blurred;          // For kBlurFirst to keep blur(x) in; may be null.
  const void* unblurred;  // Of the backward pass, like y.
  int64_t chunks;
  void* sums;  // Of the backward pass: [samples, chunks, channels], the bias's gradient; may be null.
};

}  // namespace topgan::ops
