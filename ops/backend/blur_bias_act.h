#pragma once

#include "ops/backend/pointwise.h"
#include "ops/backend/upfirdn2d.h"

namespace topgan::ops {

// A FIR of kBlurTaps that keeps the resolution, and then bias_act with kStyleTerms, in one pass. With signs,
// the activation's slope multiplies the FIR's result instead: the backward pass of a bias_act that a blur
// follows.
struct BlurBiasAct {
  static constexpr const char* kName = "blur_bias_act";

  Upfirdn2d blur;  // Without an addend. It pads each side by less than its length.
  Slopes slopes;
  PerSample terms[kStyleTerms];
  PerSample noise;
  void* blurred;  // To keep blur(x) in; may be null.
  const uint8_t* signs;
  int64_t chunks;
  void* sums;  // With signs: [samples, chunks, channels], the bias's gradient; may be null.
};

}  // namespace topgan::ops
