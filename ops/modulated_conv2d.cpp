#include "ops/modulated_conv2d.h"

#include "ops/reference.h"
#include "ops/runtime.h"

namespace topgan::ops {
namespace {

// Σ (weight · style)² factors into a small matrix product, with no weight tensor per sample.
at::Tensor demodulation(const at::Tensor& weight, const at::Tensor& styles) {
  if (implementation() == Implementation::kReference) return reference::demodulation(weight, styles);
  return (at::mm(styles.square(), weight.square().sum({2, 3}).t()) + reference::kDemodulationEpsilon).rsqrt();
}

at::Tensor largest_magnitude(const at::Tensor& tensor, at::IntArrayRef dims) {
  return at::linalg_vector_norm(tensor.detach(), INFINITY, dims, true);
}

}  // namespace

Modulation::Modulation(const at::Tensor& weight, const at::Tensor& styles, bool demodulate,
                       at::ScalarType features)
    : weight_(weight), styles_(styles) {
  if (!demodulate) return;
  if (features == at::kHalf) {
    // These keep float16 from overflowing. Demodulation cancels them, so they need no gradient.
    const int64_t fan_in = weight.numel() / weight.size(0);
    weight_ = weight / (largest_magnitude(weight, {1, 2, 3}) * std::sqrt(static_cast<double>(fan_in)));
    styles_ = styles / largest_magnitude(styles, {1});
  }
  demodulation_ = demodulation(weight_, styles_);
}

std::vector<at::Tensor> Modulation::apply(const at::Tensor& styled, const Resampling& resampling,
                                          BiasActTerms terms, const Activation& activation,
                                          const std::vector<at::Tensor>& output_scales) const {
  terms.scale = demodulation_;
  return bias_act_scaled(conv2d_resample(styled, weight_, resampling), terms, activation, output_scales);
}

at::Tensor modulated_conv2d(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& styles,
                            const at::Tensor& noise, const Resampling& resampling, bool demodulate) {
  const Modulation modulation(weight, styles, demodulate, x.scalar_type());
  return modulation.apply(scale_channels(x, modulation.styles()), resampling, {.noise = noise}, {}, {})[0];
}

}  // namespace topgan::ops
