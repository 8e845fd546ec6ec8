#pragma once

#include <ATen/core/Tensor.h>

#include "ops/activation.h"

namespace topgan::ops {

// activation(image ⋆ weight + bias) for a weight [C, colours, 1, 1], in one pass that writes features of the
// given type. The image, the weight and the bias are float32 or float64.
at::Tensor from_rgb(const at::Tensor& image, const at::Tensor& weight, const at::Tensor& bias,
                    const Activation& activation, at::ScalarType features);

}  // namespace topgan::ops
