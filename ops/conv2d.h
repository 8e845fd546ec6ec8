// A correlation y = gain · (x ⋆ weight), with weight [O, I, kh, kw].
//
// ⟨dy, y⟩ is linear in each of x, weight and dy. Its three derivatives are the forward pass, the data
// gradient and the weight gradient, and they differentiate into each other, to any order.
#pragma once

#include <ATen/core/Tensor.h>

#include "ops/backend/tensor_types.h"

namespace topgan::ops {

struct ConvGeometry {
  int64_t stride = 1;
  Extent padding{};
  double gain = 1;
};

// The weight may be float32 beside half-precision features; it is cast where it is used.
at::Tensor conv2d(const at::Tensor& x, const at::Tensor& weight, const ConvGeometry& geometry);

// The adjoint of conv2d on images of the given extent.
at::Tensor conv2d_transposed(const at::Tensor& y, const at::Tensor& weight, const ConvGeometry& geometry,
                             Extent extent);

}  // namespace topgan::ops
