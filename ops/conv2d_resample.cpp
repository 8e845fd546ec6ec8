// The three steps commute, so the convolution can always run at the lower resolution.
#include "ops/conv2d_resample.h"

#include "ops/conv2d.h"

namespace topgan::ops {
namespace {

at::Tensor flipped_if(bool flip, const at::Tensor& weight) {
  return flip && weight.size(2) * weight.size(3) > 1 ? weight.flip({2, 3}) : weight;
}

// [O, I / groups, k, k] to [I, O / groups, k, k].
at::Tensor swap_channels(const at::Tensor& weight, int64_t groups) {
  if (groups == 1) return weight.transpose(0, 1);
  return weight.unflatten(0, {groups, -1}).transpose(1, 2).flatten(0, 1);
}

at::Tensor convolve_up(const at::Tensor& x, const at::Tensor& weight, const Resampling& resampling,
                       double gain) {
  const int64_t up = resampling.up;
  const int64_t height = weight.size(2);
  const int64_t width = weight.size(3);
  FirOptions fir{.padding = resampling.total_padding(),
                 .flip_filter = resampling.flip_filter,
                 .gain = static_cast<double>(up * up)};
  if (height == 1 && width == 1) {
    fir.up = {up, up};
    return upfirdn2d(conv2d(x, weight, {.groups = resampling.groups, .gain = gain}), resampling.filter, fir);
  }
  // A transposed convolution inserts the zeros by itself, and pads as far as the kernel reaches.
  const at::Tensor spread =
      conv2d_transposed(x, swap_channels(flipped_if(resampling.flip_weight, weight), resampling.groups),
                        {.stride = up, .groups = resampling.groups, .gain = gain},
                        {(x.size(2) - 1) * up + height, (x.size(3) - 1) * up + width});
  fir.padding = fir.padding + Padding{1 - width, up - width, 1 - height, up - height};
  return upfirdn2d(spread, resampling.filter, fir);
}

}  // namespace

at::Tensor conv2d_resample(const at::Tensor& x, const at::Tensor& weight, const Resampling& resampling,
                           double gain) {
  const int64_t down = resampling.down;
  FirOptions fir{.flip_filter = resampling.flip_filter};
  if (resampling.up > 1) {
    const at::Tensor y = convolve_up(x, weight, resampling, gain);
    fir.down = {down, down};
    return down > 1 ? upfirdn2d(y, resampling.filter, fir) : y;
  }

  const at::Tensor kernel = flipped_if(!resampling.flip_weight, weight);
  const Padding padding = resampling.total_padding();
  ConvGeometry geometry{.groups = resampling.groups, .gain = gain};
  if (down == 1 && padding.left == padding.right && padding.top == padding.bottom && padding.left >= 0 &&
      padding.top >= 0) {
    geometry.padding = {padding.top, padding.left};
    return conv2d(x, kernel, geometry);
  }
  fir.padding = padding;
  if (weight.size(2) * weight.size(3) == 1) {
    fir.down = {down, down};
  } else {
    geometry.stride = down;
  }
  return conv2d(upfirdn2d(x, down > 1 ? resampling.filter : Filter(), fir), kernel, geometry);
}

}  // namespace topgan::ops
