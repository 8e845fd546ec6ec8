// Everything that follows a convolution, in one pass over the features:
//
//     a = activation(x · scale + noise · noise_strength + bias)
//     y = a · output_scale + addend
//
// x is [N, C, H, W] or [N, C]. The terms are float32, or float64 beside a float64 x. It has two derivatives.
#pragma once

#include <ATen/core/Tensor.h>

#include "ops/activation.h"
#include "ops/branches.h"

namespace topgan::ops {

// Any of them may be undefined. Those without a comment are [N, C] or [C].
struct BiasActTerms {
  at::Tensor bias;
  at::Tensor scale;
  at::Tensor noise;  // [N, 1, H, W] or [H, W]
  at::Tensor noise_strength;
  at::Tensor output_scale;  // The next layer's styles, which saves it a pass of its own.
  at::Tensor addend;        // Like x: the other branch of a residual block.
};

at::Tensor bias_act(const at::Tensor& x, const BiasActTerms& terms, const Activation& activation = {});

struct FeaturesAndRgb {
  at::Tensor features;  // y, if the terms have an output scale: no layer reads it otherwise.
  at::Tensor rgb;       // [N, colours, H, W], in the type of the terms.
};

// With a toRGB layer in the same pass: rgb = Σ over the channels of a · weight, where weight is [N, colours,
// C].
FeaturesAndRgb bias_act_to_rgb(const at::Tensor& x, const BiasActTerms& terms, const Activation& activation,
                               const at::Tensor& weight);

// branches_of(bias_act(…)), for a bias [C]. The addend may be undefined.
Branches bias_act_branches(const at::Tensor& x, const at::Tensor& bias, const at::Tensor& addend,
                           const Activation& activation, const std::optional<Downsampling>& downsampling);

inline at::Tensor scale_channels(const at::Tensor& x, const at::Tensor& scale) {
  return bias_act(x, {.scale = scale});
}

// For the ops whose kernels include this one.

// Throws unless the terms fit an x of this shape.
void check_bias_act_terms(at::IntArrayRef shape, const BiasActTerms& terms);

// Returns `y`, which was computed otherwise, as bias_act(blurred, terms, activation), where `blurred` is
// blur(x). The noise gets no gradient.
at::Tensor as_blurred_bias_act(const at::Tensor& y, const at::Tensor& x, const Fir& blur,
                               const at::Tensor& blurred, const BiasActTerms& terms,
                               const Activation& activation);

}  // namespace topgan::ops
