#include "ops/upfirdn2d.h"

#include <algorithm>

#include "ops/autograd.h"
#include "ops/dispatch.h"
#include "ops/reference.h"

namespace topgan::ops {
namespace {

FirAxis make_axis(const std::vector<double>& taps, bool flip, double gain, int64_t up, int64_t down,
                  int64_t pad) {
  FirAxis axis{static_cast<int>(up), static_cast<int>(down), static_cast<int>(pad),
               static_cast<int>(taps.size())};
  for (int j = 0; j < axis.size; ++j) axis.taps[j] = gain * taps[flip ? j : axis.size - 1 - j];
  return axis;
}

FirAxis adjoint_of(FirAxis axis) {
  std::swap(axis.up, axis.down);
  std::reverse(axis.taps, axis.taps + axis.size);
  axis.pad = axis.size - 1 - axis.pad;
  return axis;
}

auto filter_kernel(const FirAxis& vertical, const FirAxis& horizontal, Extent out) {
  return [=](const at::Tensor& input) {
    const at::Tensor x = dense(input);
    const at::Tensor y = empty_dense(x, {x.size(0), x.size(1), out.height, out.width});
    launch(&Backend::upfirdn2d, x,
           {kernel_type(x), x.size(0), x.size(1), extent_of(x), out, vertical, horizontal, x.const_data_ptr(),
            y.data_ptr()});
    return y;
  };
}

}  // namespace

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
  const auto& [up, down, padding, flip, gain] = options;
  TORCH_CHECK(x.dim() == 4, "upfirdn2d takes [N, C, H, W], not ", x.sizes());
  TORCH_CHECK(std::min({up.x, up.y, down.x, down.y}) >= 1, "upfirdn2d: the factors must be at least 1");
  const Extent room{x.size(2) * up.y + padding.top + padding.bottom - filter.height(),
                    x.size(3) * up.x + padding.left + padding.right - filter.width()};
  TORCH_CHECK(room.height >= 0 && room.width >= 0, "upfirdn2d: the filter is larger than the padded ",
              x.sizes());
  if (uses_reference() || !has_kernel(filter)) return reference::upfirdn2d(x, filter, options);

  const Extent out{room.height / down.y + 1, room.width / down.x + 1};
  const FirAxis vertical = make_axis(filter.taps(), flip, gain, up.y, down.y, padding.top);
  const FirAxis horizontal = make_axis(filter.taps(), flip, 1, up.x, down.x, padding.left);
  return apply_linear(x, {filter_kernel(vertical, horizontal, out),
                          filter_kernel(adjoint_of(vertical), adjoint_of(horizontal), extent_of(x))});
}

at::Tensor upsample2d(const at::Tensor& x, const Filter& filter) {
  return upfirdn2d(x, filter, {.up = {2, 2}, .padding = Padding::for_upsampling(filter, 2), .gain = 4});
}

at::Tensor downsample2d(const at::Tensor& x, const Filter& filter) {
  return upfirdn2d(x, filter, {.down = {2, 2}, .padding = Padding::for_downsampling(filter, 2)});
}

}  // namespace topgan::ops
