#include "ops/modulated_conv2d.h"

#include "ops/autograd.h"
#include "ops/dispatch.h"
#include "ops/reference.h"

namespace topgan::ops {
namespace {

at::Tensor tap_energy(const at::Tensor& weight) { return weight.square().sum({2, 3}); }

// Σ (weight · style)² factors into a small matrix product, with no weight tensor per sample. Its own rule
// passes over the weight once, where LibTorch's would three times.
struct Demodulation : torch::autograd::Function<Demodulation> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& weight, const at::Tensor& styles) {
    const at::Tensor energy = tap_energy(weight);
    const at::Tensor squares = styles.square();
    at::Tensor factors = at::mm(squares, energy.t()).add_(reference::kDemodulationEpsilon).rsqrt_();
    context->save_for_backward({weight, styles, factors, energy, squares});
    return factors;
  }

  static variable_list backward(AutogradContext* context, const variable_list& incoming) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& weight = saved[0];
    const at::Tensor& styles = saved[1];
    // A recorded pass can't use the saved intermediates, which have no history.
    const bool recorded = at::GradMode::is_enabled();
    const at::Tensor common = -incoming[0] * saved[2].pow(3);
    variable_list gradients(2);
    if (context->needs_input_grad(0)) {
      gradients[0] =
          weight * at::mm(common.t(), recorded ? styles.square() : saved[4]).unsqueeze(2).unsqueeze(3);
    }
    if (context->needs_input_grad(1))
      gradients[1] = styles * at::mm(common, recorded ? tap_energy(weight) : saved[3]);
    return gradients;
  }
};

at::Tensor demodulation(const at::Tensor& weight, const at::Tensor& styles) {
  if (uses_reference()) return reference::demodulation(weight, styles);
  return Demodulation::apply(weight, styles);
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
