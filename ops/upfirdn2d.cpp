#include "ops/upfirdn2d.h"

#include <algorithm>

#include "ops/autograd.h"
#include "ops/dispatch.h"
#include "ops/reference.h"
#include "ops/runtime.h"

namespace topgan::ops {
namespace {

std::vector<double> to_vector(const at::Tensor& taps) {
  const at::Tensor values = taps.to(at::kCPU, at::kDouble).contiguous();
  return {values.const_data_ptr<double>(), values.const_data_ptr<double>() + values.numel()};
}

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
    launch(&Kernels::upfirdn2d, x,
           {kernel_type(x), x.size(0), x.size(1), extent_of(x), out, vertical, horizontal, x.const_data_ptr(),
            y.data_ptr()});
    return y;
  };
}

}  // namespace

Filter Filter::from_tensor(const at::Tensor& taps) {
  if (taps.dim() == 1) return Filter(to_vector(taps));
  TORCH_CHECK(taps.dim() == 2, "a filter is [F] or [height, width], not ", taps.sizes());
  Filter filter;
  filter.terms_.clear();
  const at::Tensor rows = at::eye(taps.size(0));
  for (int64_t row = 0; row < taps.size(0); ++row)
    filter.terms_.push_back({to_vector(rows[row]), to_vector(taps[row])});
  return filter;
}

at::Tensor Filter::to_tensor() const {
  at::Tensor sum = at::zeros({height(), width()}, at::kDouble);
  for (const Term& term : terms_) {
    sum += at::outer(at::tensor(term.vertical, at::kDouble), at::tensor(term.horizontal, at::kDouble));
  }
  return sum;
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
  TORCH_CHECK(std::max(filter.height(), filter.width()) <= kMaxTaps, "upfirdn2d: a filter has at most ",
              kMaxTaps, " taps on an axis");
  const Extent room{x.size(2) * up.y + padding.top + padding.bottom - filter.height(),
                    x.size(3) * up.x + padding.left + padding.right - filter.width()};
  TORCH_CHECK(room.height >= 0 && room.width >= 0, "upfirdn2d: the filter is larger than the padded ",
              x.sizes());
  if (implementation() == Implementation::kReference) return reference::upfirdn2d(x, filter, options);

  const Extent out{room.height / down.y + 1, room.width / down.x + 1};
  at::Tensor sum;
  for (const Filter::Term& term : filter.terms()) {
    const FirAxis vertical = make_axis(term.vertical, flip, gain, up.y, down.y, padding.top);
    const FirAxis horizontal = make_axis(term.horizontal, flip, 1, up.x, down.x, padding.left);
    const at::Tensor y =
        apply_linear(x, {filter_kernel(vertical, horizontal, out),
                         filter_kernel(adjoint_of(vertical), adjoint_of(horizontal), extent_of(x))});
    sum = sum.defined() ? sum + y : y;
  }
  return sum;
}

at::Tensor upsample2d(const at::Tensor& x, const Filter& filter) {
  return upfirdn2d(x, filter, {.up = {2, 2}, .padding = Padding::for_upsampling(filter, 2), .gain = 4});
}

at::Tensor downsample2d(const at::Tensor& x, const Filter& filter) {
  return upfirdn2d(x, filter, {.down = {2, 2}, .padding = Padding::for_downsampling(filter, 2)});
}

}  // namespace topgan::ops
