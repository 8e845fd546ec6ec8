#include "ops/upfirdn2d.h"

#include "ops/dispatch.h"
#include "ops/fir.h"
#include "ops/reference.h"

namespace topgan::ops {

Filter Filter::from_tensor(const at::Tensor& taps) {
  TORCH_CHECK(taps.dim() == 1 || taps.dim() == 2, "a filter is [F] or [height, width], not ", taps.sizes());
  const at::Tensor values = taps.to(at::kCPU, at::kDouble).clone(at::MemoryFormat::Contiguous);
  Filter filter;
  if (values.dim() == 2) {
    filter.whole_ = values;
  } else {
    filter.taps_.assign(values.const_data_ptr<double>(), values.const_data_ptr<double>() + values.numel());
  }
  return filter;
}

double Filter::tap(int64_t row, int64_t column) const {
  return is_separable() ? taps_[row] * taps_[column]
                        : whole_.const_data_ptr<double>()[row * width() + column];
}

at::Tensor Filter::to_tensor() const {
  if (!is_separable()) return whole_.clone();
  const at::Tensor taps = at::tensor(taps_, at::kDouble);
  return at::outer(taps, taps);
}

// A shift, unlike a division, rounds down when the filter is shorter than the factor.
Padding Padding::for_upsampling(const Filter& filter, int64_t factor) {
  return {(filter.width() + factor - 1) >> 1, (filter.width() - factor) >> 1,
          (filter.height() + factor - 1) >> 1, (filter.height() - factor) >> 1};
}

Padding Padding::for_downsampling(const Filter& filter, int64_t factor) {
  return for_upsampling(filter, factor) + Padding{.left = 1 - factor, .top = 1 - factor};
}

at::Tensor upfirdn2d(const at::Tensor& x, const Filter& filter, const FirOptions& options) {
  if (!uses_reference() && has_kernel(filter)) return Fir::of(x, filter, options)(x);
  Fir::output_extent(x, filter, options);  // For its checks.
  return reference::upfirdn2d(x, filter, options);
}

at::Tensor upsample2d(const at::Tensor& x, const Filter& filter) {
  return upfirdn2d(x, filter, {.up = {2, 2}, .padding = Padding::for_upsampling(filter, 2), .gain = 4});
}

at::Tensor downsample2d(const at::Tensor& x, const Filter& filter) {
  return upfirdn2d(x, filter, {.down = {2, 2}, .padding = Padding::for_downsampling(filter, 2)});
}

}  // namespace topgan::ops
