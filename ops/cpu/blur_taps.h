#pragma once

#include "ops/backend/upfirdn2d.h"

namespace topgan::ops::TOPGAN_BACKEND {

template <class Real>
struct BlurTaps {
  Real at[kBlurTaps];

  TOPGAN_INLINE explicit BlurTaps(const FirAxis& axis) {
    for (int j = 0; j < kBlurTaps; ++j) at[j] = static_cast<Real>(axis.taps[j]);
  }

  template <class Load>
  TOPGAN_INLINE auto sum(const Load& load) const {
    return load(0) * at[0] + load(1) * at[1] + load(2) * at[2] + load(3) * at[3];
  }
};

}  // namespace topgan::ops::TOPGAN_BACKEND
