#include "ops/modulated_conv2d.h"

#include "ops/batched_linear.h"
#include "ops/bias_act.h"
#include "ops/dispatch.h"
#include "ops/padded_stack.h"
#include "ops/reference.h"

namespace topgan::ops {

std::vector<Modulation> modulate(std::vector<WeightSpec> layers, const at::Tensor& styles) {
  // Normalising keeps float16 from overflowing. Demodulation cancels it, so it needs no gradient.
  std::vector<int64_t> inputs;
  std::vector<int64_t> outputs;
  for (WeightSpec& layer : layers) {
    inputs.push_back(layer.weight.size(1));
    outputs.push_back(layer.weight.size(0));
    layer.normalised = layer.features == at::kHalf;
    if (layer.normalised)
      layer.gain =
          1 / std::sqrt(static_cast<double>(layer.weight.numel()) / static_cast<double>(outputs.back()));
  }
  const at::Tensor used_styles = std::ranges::any_of(layers, &WeightSpec::normalised)
                                     ? styles / at::linalg_vector_norm(styles.detach(), INFINITY, {2}, true)
                                     : styles;

  // Σ (weight · style)² factors into a small matrix product, with no weight tensor per sample.
  const ScaledWeights scaled = scale_weights(layers, /*with_squares=*/!uses_reference());
  const std::vector<at::Tensor> own_styles = unbind_padded(used_styles, inputs);
  std::vector<at::Tensor> factors;
  if (scaled.squares.defined()) {
    factors = unbind_padded(
        (batched_linear(used_styles.square(), scaled.squares) + reference::kDemodulationEpsilon).rsqrt(),
        outputs);
  }
  std::vector<Modulation> modulations;
  for (size_t i = 0; i < layers.size(); ++i) {
    const at::Tensor& weight = scaled.layers[i].weight;
    modulations.push_back({own_styles[i], weight,
                           factors.empty() ? reference::demodulation(weight, own_styles[i]) : factors[i]});
  }
  return modulations;
}

at::Tensor modulated_conv2d(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& styles,
                            const at::Tensor& noise, const Resampling& resampling, bool demodulate) {
  const Modulation modulation =
      demodulate
          ? modulate({{.weight = weight, .features = x.scalar_type(), .transposed = resampling.up > 1}},
                     styles.unsqueeze(0))[0]
          : Modulation{styles, weight};
  return bias_act(conv2d_resample(scale_channels(x, modulation.styles), modulation.weight, resampling),
                  {.scale = modulation.demodulation, .noise = noise});
}

}  // namespace topgan::ops
