#pragma once

#include "ops/backend/scalar_math.h"
#include "ops/backend/tensor_types.h"

namespace topgan::ops {

inline constexpr int kMaxTaps = 12;  // Of the longest filter in use, the warp's.
inline constexpr int kBlurTaps = 4;  // Of StyleGAN2's filter, which is the one that is fused with other ops.

// y[i] = Σ_j taps[j] · s[i · down + j − pad], where s is x with up − 1 zeros after each sample.
struct FirAxis {
  int up, down, pad, size;
  double taps[kMaxTaps];
};

struct Upfirdn2d {
  static constexpr const char* kName = "upfirdn2d";

  Type type;
  int64_t samples, channels;
  Extent in, out;
  FirAxis vertical, horizontal;
  const void* x;
  void* y;
  const void* addend;  // Like y; may be null.
};

// The input samples that one output sample reads. Taps that would meet an inserted zero or the padding are
// skipped: input `begin + i` meets tap `first_tap + i · up`.
struct FirSpan {
  int begin, end, first_tap;
};

TOPGAN_INLINE FirSpan fir_span(int output, int up, int down, int pad, int taps, int inputs) {
  const int origin = output * down - pad;
  const int begin = (max(origin, 0) + up - 1) / up;
  const int end = min((max(origin + taps, 0) + up - 1) / up, inputs);
  return {begin, max(begin, end), begin * up - origin};
}

TOPGAN_INLINE FirSpan fir_span(int64_t output, const FirAxis& axis, int64_t inputs) {
  return fir_span(static_cast<int>(output), axis.up, axis.down, axis.pad, axis.size,
                  static_cast<int>(inputs));
}

}  // namespace topgan::ops
