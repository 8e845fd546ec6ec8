// The three steps commute, so the convolution can always run at the lower resolution.
#include "ops/conv2d_resample.h"

#include "ops/conv2d.h"
#include "ops/dispatch.h"
#include "ops/reference.h"

namespace topgan::ops {
namespace {

at::Tensor convolve_down(const at::Tensor& x, const at::Tensor& weight, const Resampling& resampling,
                         double gain) {
  FirOptions fir{.padding = resampling.total_padding()};
  ConvGeometry geometry{.gain = gain};
  if (weight.size(2) * weight.size(3) == 1) {
    fir.down = {resampling.down, resampling.down};
  } else {
    geometry.stride = resampling.down;
  }
  return conv2d(upfirdn2d(x, resampling.filter, fir), weight, geometry);
}

}  // namespace

Unfiltered conv2d_up_unfiltered(const at::Tensor& x, const at::Tensor& weight, const Resampling& resampling,
                                double gain) {
  const int64_t up = resampling.up;
  const int64_t height = weight.size(2);
  const int64_t width = weight.size(3);
  FirOptions fir{.padding = resampling.total_padding(), .gain = static_cast<double>(up * up)};
  if (height == 1 && width == 1) {
    fir.up = {up, up};
    return {conv2d(x, weight, {.gain = gain}), fir};
  }
  // A transposed convolution inserts the zeros by itself, and pads as far as the kernel reaches.
  fir.padding = fir.padding + Padding{1 - width, up - width, 1 - height, up - height};
  return {conv2d_transposed(x, weight.transpose(0, 1), {.stride = up, .gain = gain},
                            {(x.size(2) - 1) * up + height, (x.size(3) - 1) * up + width}),
          fir};
}

at::Tensor conv2d_resample(const at::Tensor& x, const at::Tensor& weight, const Resampling& resampling,
                           double gain) {
  if (!has_kernel(resampling)) return reference::conv2d_resample(x, weight * gain, resampling);
  if (resampling.up > 1) {
    const Unfiltered spread = conv2d_up_unfiltered(x, weight, resampling, gain);
    return upfirdn2d(spread.x, resampling.filter, spread.fir);
  }
  if (resampling.down > 1) return convolve_down(x, weight, resampling, gain);
  return conv2d(x, weight, {.padding = {resampling.padding.top, resampling.padding.left}, .gain = gain});
}

}  // namespace topgan::ops
