// The three passes of a convolution on tensors, without autograd.
#pragma once

#include "ops/conv2d.h"

namespace topgan::ops {

struct ConvShape {
  ConvGeometry geometry;
  Extent input;
  at::DimVector weight_sizes, weight_strides;
  at::ScalarType weight_type;

  Extent output() const {
    return {(input.height + 2 * geometry.padding.height - weight_sizes[2]) / geometry.stride + 1,
            (input.width + 2 * geometry.padding.width - weight_sizes[3]) / geometry.stride + 1};
  }
};

// Computes the operand that `wanted` names from the other two.
at::Tensor launch_conv(ConvOperand wanted, const ConvShape& shape, const at::Tensor& x,
                       const at::Tensor& weight, const at::Tensor& y);

}  // namespace topgan::ops
