#include "networks/pretrained/resize.h"

#include <ATen/ATen.h>

#include <cmath>

namespace topgan::networks {

BicubicResize::BicubicResize(const at::Tensor& like, int64_t side) : side_(side) {
  if (!like.is_cpu()) return;
  vertical_ = axis_of(like.size(2), side);
  horizontal_ = axis_of(like.size(3), side);
}

// Keys's cubic with a = −½, widened when shrinking, and cut off at the picture's edges.
BicubicResize::Axis BicubicResize::axis_of(int64_t inputs, int64_t outputs) {
  const double scale = static_cast<double>(inputs) / static_cast<double>(outputs);
  const double width = std::max(scale, 1.0);
  const at::Tensor centres = (at::arange(outputs, at::kDouble).unsqueeze(1) + 0.5) * scale - 0.5;
  const at::Tensor places = (centres - 2 * width).floor() + 1 + at::arange(std::ceil(4 * width), at::kDouble);
  const at::Tensor t = (places - centres).abs() / width;
  const at::Tensor cubic = at::where(t < 1, (1.5 * t - 2.5) * t * t + 1, ((2.5 - 0.5 * t) * t - 4) * t + 2);
  const at::Tensor weights = cubic * ((t < 2) & (places >= 0) & (places < inputs));
  return {places.clamp(0, inputs - 1).to(at::kLong), (weights / weights.sum(1, true)).to(at::kFloat)};
}

at::Tensor BicubicResize::operator()(const at::Tensor& pictures) const {
  if (!pictures.is_cpu()) {
    return at::_upsample_bicubic2d_aa(pictures.to(at::kFloat), {side_, side_}, false)
        .contiguous(at::MemoryFormat::ChannelsLast);
  }
  // Along the first dimension, where embedding_bag's sums run over whole vectors.
  const auto resized = [&](const at::Tensor& x, const Axis& axis) {
    const at::Tensor starts = at::arange(side_) * axis.inputs.size(1);
    const at::Tensor rows = std::get<0>(at::embedding_bag(x.flatten(1), axis.inputs.flatten(), starts, false,
                                                          /*mode=*/0, false, axis.weights.flatten()));
    return rows.unflatten(1, x.sizes().slice(1));
  };
  const at::Tensor by_rows =
      pictures.permute({2, 0, 3, 1}).to(at::kFloat, false, false, at::MemoryFormat::Contiguous);
  const at::Tensor by_columns = resized(by_rows, vertical_).permute({2, 1, 0, 3});
  return resized(by_columns, horizontal_).permute({1, 3, 2, 0}).contiguous(at::MemoryFormat::ChannelsLast);
}

}  // namespace topgan::networks
