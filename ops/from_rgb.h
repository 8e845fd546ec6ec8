#pragma once

#include <ATen/core/Tensor.h>

#include "ops/activation.h"
#include "ops/branches.h"

namespace topgan::ops {

// activation(image ⋆ weight + bias) for a weight [C, colours, 1, 1], in one pass that writes features of the
// given type. The image, the weight and the bias are float32 or float64.
Branches from_rgb(const at::Tensor& image, const at::Tensor& weight, const at::Tensor& bias,
                  const Activation& activation, at::ScalarType features,
                  const std::optional<Downsampling>& downsampling = {});

}  // namespace topgan::ops
