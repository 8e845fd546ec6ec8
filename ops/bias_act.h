// Everything that follows a convolution, in one pass over the features:
//
//     y = activation(x · scale + noise · noise_strength + bias)
//
// x is [N, C, H, W] or [N, C]. The terms are float32, or float64 beside a float64 x.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "ops/activation.h"

namespace topgan::ops {

// Any of them may be undefined.
struct BiasActTerms {
  at::Tensor bias;            // [C]
  at::Tensor scale;           // [N, C]
  at::Tensor noise;           // [N, 1, H, W] or [H, W]
  at::Tensor noise_strength;  // A scalar; 1 if undefined.
};

at::Tensor bias_act(const at::Tensor& x, const BiasActTerms& terms, const Activation& activation = {});

// y times each of one or two `output_scales` [N, C], which saves the layers that follow a pass of their own.
// Without any, y itself.
std::vector<at::Tensor> bias_act_scaled(const at::Tensor& x, const BiasActTerms& terms,
                                        const Activation& activation,
                                        const std::vector<at::Tensor>& output_scales);

inline at::Tensor scale_channels(const at::Tensor& x, const at::Tensor& scale) {
  return bias_act(x, {.scale = scale});
}

}  // namespace topgan::ops
