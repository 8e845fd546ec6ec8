// A convolution whose input channels are scaled by per-sample styles, and whose output channels are then
// brought back to unit variance (Karras et al. 2020, equations 1 to 3).
#pragma once

#include "ops/conv2d_resample.h"
#include "ops/scale_weights.h"

namespace topgan::ops {

// The three steps of a modulated convolution. The scalings are left to the passes before and after it.
struct Modulation {
  at::Tensor styles;        // [N, I]
  at::Tensor weight;        // [O, I, k, k]
  at::Tensor demodulation;  // [N, O]
};

// For several layers at once, whose specs give no gain. styles are [layers, N, the most inputs], with zeros
// beyond each layer's.
std::vector<Modulation> modulate(std::vector<WeightSpec> layers, const at::Tensor& styles);

// The whole op by itself. The noise, [N, 1, H, W] or [H, W], may be undefined.
at::Tensor modulated_conv2d(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& styles,
                            const at::Tensor& noise, const Resampling& resampling, bool demodulate);

}  // namespace topgan::ops
