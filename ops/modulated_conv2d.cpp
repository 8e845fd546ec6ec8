#include "ops/modulated_conv2d.h"

#include "ops/bias_act.h"
#include "ops/dispatch.h"
#include "ops/linear.h"
#include "ops/padded_stack.h"
#include "ops/reference.h"

namespace topgan::ops {
namespace {

thread_local int64_t gradient_bucket_bytes = 0;

std::vector<int64_t> weight_sizes(const std::vector<WeightSpec>& layers, int64_t dim) {
  std::vector<int64_t> sizes;
  sizes.reserve(layers.size());
  for (const WeightSpec& layer : layers) sizes.push_back(layer.weight.size(dim));
  return sizes;
}

// The first group is half the size, since its gradients come too late to be sent early.
std::vector<int64_t> group_sizes_of(const std::vector<WeightSpec>& layers, int64_t bucket_bytes) {
  if (bucket_bytes == 0) return {std::ssize(layers)};
  const auto bytes_in = [](const WeightSpec& layer) { return static_cast<int64_t>(layer.weight.nbytes()); };
  int64_t remaining = 0;
  for (const WeightSpec& layer : layers) remaining += bytes_in(layer);
  std::vector<int64_t> sizes = {0};
  int64_t room = bucket_bytes;
  for (const WeightSpec& layer : layers) {
    if (room <= 0 && remaining >= bucket_bytes) {
      sizes.push_back(0);
      room = 2 * bucket_bytes;
    }
    ++sizes.back();
    room -= bytes_in(layer);
    remaining -= bytes_in(layer);
  }
  return sizes;
}

}  // namespace

Modulations::Modulations(std::vector<WeightSpec> layers, const at::Tensor& styles, int64_t bucket_bytes)
    : layers_(std::move(layers)), group_sizes_(group_sizes_of(layers_, bucket_bytes)) {
  // Normalising keeps float16 from overflowing. Demodulation cancels it, so it needs no gradient.
  for (WeightSpec& layer : layers_) {
    layer.normalised = layer.features == at::kHalf;
    if (layer.normalised) {
      layer.gain = 1 / std::sqrt(static_cast<double>(layer.weight.numel()) /
                                 static_cast<double>(layer.weight.size(0)));
    }
  }
  const at::Tensor used_styles = std::ranges::any_of(layers_, &WeightSpec::normalised)
                                     ? styles / at::linalg_vector_norm(styles.detach(), INFINITY, {2}, true)
                                     : styles;
  styles_ = unbind_padded(used_styles, weight_sizes(layers_, 1));
  if (!uses_reference()) {
    squared_styles_ = {used_styles.square()};
    if (group_sizes_.size() > 1) squared_styles_ = squared_styles_[0].split_with_sizes(group_sizes_);
  }
  compute_next_group();
}

Modulation Modulations::of(size_t layer) {
  while (computed_.size() <= layer) compute_next_group();
  return computed_[layer];
}

// Σ (weight · style)² factors into a small matrix product, with no weight tensor per sample.
void Modulations::compute_next_group() {
  const size_t group = computed_groups_++;
  const auto first = layers_.begin() + std::ssize(computed_);
  const std::vector<WeightSpec> layers(first, first + group_sizes_.at(group));
  const ScaledWeights scaled = scale_weights(layers, /*with_squares=*/!squared_styles_.empty());
  std::vector<at::Tensor> factors;
  if (scaled.squares.defined()) {
    at::Tensor squared = squared_styles_[group];
    if (const int64_t inputs = scaled.squares.size(2); inputs < squared.size(2))
      squared = squared.narrow(2, 0, inputs);
    factors =
        unbind_padded((batched_linear(squared, scaled.squares) + reference::kDemodulationEpsilon).rsqrt(),
                      weight_sizes(layers, 0));
  }
  for (size_t i = 0; i < layers.size(); ++i) {
    const at::Tensor& weight = scaled.layers[i].weight;
    const at::Tensor& own_styles = styles_[computed_.size()];
    computed_.push_back(
        {own_styles, weight, factors.empty() ? reference::demodulation(weight, own_styles) : factors[i]});
  }
}

std::vector<Modulation> modulate(std::vector<WeightSpec> layers, const at::Tensor& styles) {
  std::vector<Modulation> all(layers.size());
  Modulations modulations(std::move(layers), styles);
  for (size_t i = 0; i < all.size(); ++i) all[i] = modulations.of(i);
  return all;
}

GradientBucketScope::GradientBucketScope(int64_t bytes)
    : earlier_bytes_(std::exchange(gradient_bucket_bytes, bytes)) {}
GradientBucketScope::~GradientBucketScope() { gradient_bucket_bytes = earlier_bytes_; }
int64_t GradientBucketScope::bytes() { return gradient_bucket_bytes; }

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
