#include "networks/stylegan2/styles.h"

#include "ops/linear.h"
#include "ops/padded_stack.h"

namespace topgan::networks::stylegan2 {
namespace {

template <class Layer, class Get>
auto of_each(const std::vector<const Layer*>& layers, const Get& get) {
  std::vector<std::remove_cvref_t<std::invoke_result_t<Get, const Layer&>>> values;
  values.reserve(layers.size());
  for (const Layer* layer : layers) values.push_back(std::invoke(get, *layer));
  return values;
}

template <class Layer>
std::vector<int64_t> widths_of(const std::vector<const Layer*>& layers, int64_t dim) {
  return of_each(layers, [dim](const Layer& layer) { return layer.weight.size(dim); });
}

// ws [N, layers, w_dim] to [layers, N, the most inputs].
template <class Layer>
at::Tensor affine_styles(const std::vector<const Layer*>& layers, const at::Tensor& ws) {
  const int64_t width = std::ranges::max(widths_of(layers, 1));
  const at::Tensor weights =
      ops::stack_padded(of_each(layers, [](const Layer& layer) { return layer.affine.weight; }), width);
  const at::Tensor biases =
      ops::stack_padded(of_each(layers, [](const Layer& layer) { return layer.affine.bias; }), width);
  return at::add(biases.unsqueeze(1), ops::batched_linear(ws.transpose(0, 1), weights),
                 1 / std::sqrt(static_cast<double>(ws.size(2))));
}

}  // namespace

LayerInputs Styles::inputs(int64_t row) {
  const ops::Modulation modulation = modulations_.of(row);
  LayerInputs layer = layers_[row];
  layer.weight = modulation.weight;
  layer.terms.scale = modulation.demodulation;
  return layer;
}

StyleComputer::StyleComputer(std::vector<const StyleLayer*> layers, std::vector<const ToRgb*> torgbs)
    : layers_(std::move(layers)),
      torgbs_(std::move(torgbs)),
      to_rgb_gains_(at::tensor(widths_of(torgbs_, 1), at::kDouble)
                        .rsqrt()
                        .view({-1, 1, 1})
                        .to(torgbs_.front()->weight.options())) {}

// Each [N, colours, C]. A block's toRGB reads the odd row of ws that follows its last layer's.
std::vector<at::Tensor> StyleComputer::to_rgb_weights(const at::Tensor& ws) const {
  const at::Tensor styles =
      affine_styles(torgbs_, ws.slice(1, ws.size(1) + 1 - 2 * std::ssize(torgbs_), {}, 2));
  const at::Tensor weights = ops::stack_padded(
      of_each(torgbs_, [](const ToRgb& layer) { return layer.weight.flatten(1).t(); }), styles.size(2));
  return ops::unbind_padded(styles.unsqueeze(2) * (weights * to_rgb_gains_).mT().contiguous().unsqueeze(1),
                            widths_of(torgbs_, 1));
}

Styles StyleComputer::operator()(const at::Tensor& ws) const {
  ops::Modulations modulations(
      of_each(layers_,
              [](const StyleLayer& layer) {
                return ops::WeightSpec{
                    .weight = layer.weight, .features = layer.spec.type, .transposed = layer.spec.up > 1};
              }),
      affine_styles(layers_, ws.narrow(1, 0, std::ssize(layers_))), ops::GradientBucketScope::bytes());

  // As terms of each sample, their gradients are summed over the samples here, for all layers at once.
  const std::vector<int64_t> outputs = widths_of(layers_, 0);
  const int64_t width = std::ranges::max(outputs);
  const auto per_sample = [&](const at::Tensor& stacked) {
    return ops::unbind_padded(stacked.unsqueeze(1).expand({-1, ws.size(0), -1}), outputs);
  };
  const std::vector<at::Tensor> biases =
      per_sample(ops::stack_padded(of_each(layers_, &StyleLayer::bias), width));
  const std::vector<at::Tensor> strengths =
      layers_.front()->noise_strength.defined()
          ? per_sample(at::stack(of_each(layers_, &StyleLayer::noise_strength))
                           .unsqueeze(1)
                           .expand({-1, width})
                           .contiguous())
          : std::vector<at::Tensor>(layers_.size());

  std::vector<LayerInputs> inputs(layers_.size());
  for (size_t row = 0; row < layers_.size(); ++row) {
    inputs[row].terms = {
        .bias = biases[row],
        .noise_strength = strengths[row],
        .output_scale = row + 1 < layers_.size() ? modulations.styles(row + 1) : at::Tensor()};
  }
  size_t row = layers_.size() + 1 - 2 * torgbs_.size();
  for (const at::Tensor& weight : to_rgb_weights(ws)) {
    inputs[row].to_rgb = weight;
    row += 2;
  }
  return {std::move(modulations), std::move(inputs)};
}

}  // namespace topgan::networks::stylegan2
