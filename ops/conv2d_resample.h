// A convolution between an upsampling and a downsampling:
//
// 1. upfirdn2d by `up`, with the filter if up > 1, and all the padding;
// 2. a correlation with the weight, or a true convolution if `flip_weight` is false;
// 3. if down > 1, upfirdn2d by `down` with the filter.
#pragma once

#include "ops/upfirdn2d.h"

namespace topgan::ops {

struct Resampling {
  Filter filter;
  int64_t up = 1, down = 1;
  Padding padding;  // Besides what the filter needs.
  int64_t groups = 1;
  bool flip_weight = true;
  bool flip_filter = false;

  Padding total_padding() const {
    return padding + (up > 1 ? Padding::for_upsampling(filter, up) : Padding{}) +
           (down > 1 ? Padding::for_downsampling(filter, down) : Padding{});
  }
};

// `gain` multiplies the weight.
at::Tensor conv2d_resample(const at::Tensor& x, const at::Tensor& weight, const Resampling& resampling,
                           double gain = 1);

struct Unfiltered {
  at::Tensor x;
  FirOptions fir;  // What remains to be done.
};

// An upsampling conv2d_resample without its filter, for a caller that has more to do in that pass.
Unfiltered conv2d_up_unfiltered(const at::Tensor& x, const at::Tensor& weight, const Resampling& resampling,
                                double gain = 1);

}  // namespace topgan::ops
