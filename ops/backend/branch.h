// The gradient of a residual block's downsampled branch. The kernel that needs it upsamples it as it reads.
#pragma once

#include "ops/backend/upfirdn2d.h"

namespace topgan::ops {

inline constexpr int kBranchFactor = 2;

// One axis of that upsampling, in which each output has two inputs.
template <class Real>
class BranchAxis {
 public:
  struct Input {
    int index;
    Real weight;
  };

  TOPGAN_INLINE BranchAxis(const FirAxis& axis, int64_t inputs)
      : last_(static_cast<int>(inputs) - 1), pad_(axis.pad) {
    for (int j = 0; j < kBlurTaps; ++j) taps_[j] = static_cast<Real>(axis.taps[j]);
  }

  // `which` is 0 or 1. An input beyond the image is read from its edge, and has no weight.
  TOPGAN_INLINE Input input(int output, int which) const {
    const int origin = output - pad_;
    const int index = ((origin + 1) >> 1) + which;
    const int inside = clamp(index, 0, last_);
    const Real tap = (origin & 1) != 0 ? taps_[(2 * which) + 1] : taps_[2 * which];
    return {inside, inside == index ? tap : 0};
  }

 private:
  int last_, pad_;
  Real taps_[kBlurTaps];
};

}  // namespace topgan::ops
