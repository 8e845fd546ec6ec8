#include "ops/warp.h"

#include "ops/autograd.h"
#include "ops/dispatch.h"
#include "ops/reference.h"
#include "ops/upfirdn2d.h"

namespace topgan::ops {
namespace {

Filter low_pass() {
  std::vector<double> taps(kWarpTaps);
  for (int j = 0; j < kWarpTaps; ++j) taps[j] = warp_tap(j);
  return Filter(taps);
}

auto warp_kernel(const at::Tensor& matrices, Extent extent, bool adjoint) {
  return [=](const at::Tensor& input) {
    const at::Tensor source = dense(input);
    const Extent out = adjoint ? extent : Extent{warp_grid_size(extent.height), warp_grid_size(extent.width)};
    const at::Tensor target = empty_dense(source, {source.size(0), source.size(1), out.height, out.width});
    launch(&Backend::warp, source.device(),
           {kernel_type(source.scalar_type()), source.size(0), source.size(1), extent,
            checked_data(source, matrices, real_type(source)), adjoint, source.const_data_ptr(),
            target.data_ptr()});
    return target;
  };
}

}  // namespace

at::Tensor warp(const at::Tensor& images, const at::Tensor& matrices) {
  TORCH_CHECK(images.dim() == 4 && matrices.sizes() == at::IntArrayRef({images.size(0), 2, 3}),
              "warp takes images [N, C, H, W] and matrices [N, 2, 3], not ", images.sizes(), " and ",
              matrices.sizes());
  static const Filter filter = low_pass();
  const at::Tensor maps = matrices.detach().to(real_type(images)).contiguous();
  const Extent extent = extent_of(images);
  const at::Tensor grid =
      uses_reference() || !has_warp_kernel(images.scalar_type())
          ? reference::supersample(images, maps, filter)
          : apply_linear(images, {warp_kernel(maps, extent, false), warp_kernel(maps, extent, true)});
  return upfirdn2d(grid, filter, {.down = {2, 2}, .padding = Padding::all(-1), .flip_filter = true});
}

}  // namespace topgan::ops
