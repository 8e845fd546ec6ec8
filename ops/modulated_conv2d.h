// A convolution whose input channels are scaled by per-sample styles, and whose output channels are then
// brought back to unit variance (Karras et al. 2020, equations 1 to 3).
#pragma once

#include "ops/bias_act.h"
#include "ops/conv2d_resample.h"

namespace topgan::ops {

// A modulated convolution, ready to run. Its input is scaled by styles() apart from the rest, so that the
// layer before can do that in its own last pass.
class Modulation {
 public:
  // weight is [O, I, k, k] and styles are [N, I]. `features` is the type in which the convolution will run.
  Modulation(const at::Tensor& weight, const at::Tensor& styles, bool demodulate, at::ScalarType features);

  const at::Tensor& styles() const { return styles_; }

  // The convolution of an input that carries the styles, followed by bias_act_scaled. The scale is filled in.
  std::vector<at::Tensor> apply(const at::Tensor& styled, const Resampling& resampling, BiasActTerms terms,
                                const Activation& activation,
                                const std::vector<at::Tensor>& output_scales) const;

 private:
  at::Tensor weight_, styles_, demodulation_;
};

// The whole op by itself. The noise, [N, 1, H, W] or [H, W], may be undefined.
at::Tensor modulated_conv2d(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& styles,
                            const at::Tensor& noise, const Resampling& resampling, bool demodulate);

}  // namespace topgan::ops
