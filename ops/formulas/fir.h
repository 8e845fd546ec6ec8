#pragma once

#include "ops/formulas/scalar.h"
#include "ops/kernels.h"

namespace topgan::ops {

// The input samples that one output sample reads. Taps that would meet an inserted zero or the padding are
// skipped: input `begin + i` meets tap `first_tap + i · up`.
struct FirSpan {
  int begin, end, first_tap;
};

TOPGAN_INLINE FirSpan fir_span(int output, int up, int down, int pad, int taps, int inputs) {
  const int origin = output * down - pad;
  const int begin = (greater(origin, 0) + up - 1) / up;
  const int end = lesser((greater(origin + taps, 0) + up - 1) / up, inputs);
  return {begin, greater(begin, end), begin * up - origin};
}

TOPGAN_INLINE FirSpan fir_span(int64_t output, const FirAxis& axis, int64_t inputs) {
  return fir_span(static_cast<int>(output), axis.up, axis.down, axis.pad, axis.size,
                  static_cast<int>(inputs));
}

}  // namespace topgan::ops
