#include "ops/fir.h"

#include <algorithm>

#include "ops/autograd.h"
#include "ops/dispatch.h"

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

}  // namespace

Extent Fir::output_extent(const at::Tensor& x, const Filter& filter, const FirOptions& options) {
  const auto& [up, down, padding, flip, gain] = options;
  TORCH_CHECK(x.dim() == 4, "upfirdn2d takes [N, C, H, W], not ", x.sizes());
  TORCH_CHECK(std::min({up.x, up.y, down.x, down.y}) >= 1, "upfirdn2d: the factors must be at least 1");
  const Extent room{x.size(2) * up.y + padding.top + padding.bottom - filter.height(),
                    x.size(3) * up.x + padding.left + padding.right - filter.width()};
  TORCH_CHECK(room.height >= 0 && room.width >= 0, "upfirdn2d: the filter is larger than the padded ",
              x.sizes());
  return {room.height / down.y + 1, room.width / down.x + 1};
}

Fir Fir::of(const at::Tensor& x, const Filter& filter, const FirOptions& options) {
  const auto& [up, down, padding, flip, gain] = options;
  const Extent out = output_extent(x, filter, options);
  return {make_axis(filter.taps(), flip, gain, up.y, down.y, padding.top),
          make_axis(filter.taps(), flip, 1, up.x, down.x, padding.left), extent_of(x), out};
}

Fir Fir::adjoint() const { return {adjoint_of(vertical), adjoint_of(horizontal), out, in}; }

at::Tensor Fir::empty_output(const at::Tensor& x) const {
  return empty_dense(x, {x.size(0), x.size(1), out.height, out.width});
}

Upfirdn2d Fir::arguments(const at::Tensor& dense_x, const at::Tensor& y) const {
  const at::Tensor& either = y.defined() ? y : dense_x;
  return {kernel_type(either.scalar_type()),
          either.size(0),
          either.size(1),
          in,
          out,
          vertical,
          horizontal,
          dense_x.defined() ? dense_x.const_data_ptr() : nullptr,
          y.defined() ? y.data_ptr() : nullptr};
}

at::Tensor Fir::operator()(const at::Tensor& x, const at::Tensor& addend) const {
  const at::Tensor y = empty_output(x);
  {
    const at::NoGradGuard no_grad;
    const at::Tensor input = dense(x);
    const at::Tensor added = addend.defined() ? dense(addend) : addend;
    Upfirdn2d args = arguments(input, y);
    if (added.defined()) args.addend = checked_data(x, added, x.scalar_type());
    launch(&Backend::upfirdn2d, x.device(), args);
  }
  return as_output(y, x, addend);
}

at::Tensor Fir::as_output(const at::Tensor& y, const at::Tensor& x, const at::Tensor& addend) const {
  return with_backward({x, addend}, {y}, {}, [back = adjoint()](const BackwardCall& call) {
    return Tensors{call.wanted[0] ? back(call.gradients[0]) : at::Tensor(), call.gradients[0]};
  })[0];
}

}  // namespace topgan::ops
