#include "networks/stylegan3/generator.h"

#include <bit>

#include "networks/stylegan3/layers.h"
#include "ops/linear.h"
#include "ops/padded_stack.h"

namespace topgan::networks::stylegan3 {
namespace {

// Over the samples, of each one's mean square. Rows are summed in the parameters' type, and then in float64.
at::Tensor sum_of_mean_squares(const at::Tensor& x, const Signal& signal, at::ScalarType real) {
  const at::Tensor rows =
      at::linalg_vector_norm(x.detach().permute({0, 2, 3, 1}).flatten(2), 2, {2}, false, real);
  return rows.square().sum(at::kDouble) / (signal.channels * signal.size * signal.size);
}

class AliasFreeGenerator final : public Generator {
 public:
  AliasFreeGenerator(const SynthesisSpec& synthesis, const GeneratorSpec& spec, const ImageSpec& image,
                     const Compute& compute, Seed seed, const std::vector<LayerPlan>& plans)
      : Generator(spec, image),
        synthesis_(synthesis),
        parameters_(compute, seed, "generator"),
        w_avg_(parameters_.add("mapping.w_avg", at::zeros({spec.w_dim}), Parameters::Role::kFixed)),
        mapping_(parameters_, spec.mapping, spec.z_dim, image.label_dim, spec.w_dim),
        input_(parameters_, plans.front().input, spec.w_dim) {
    for (const LayerPlan& plan : plans) layers_.emplace_back(parameters_, plan, spec);
    parameters_.pack();
  }

  at::Tensor map(const at::Tensor& z, const at::Tensor& labels) const override { return mapping_(z, labels); }

  // The sums are of w, and then of the mean square of each layer's input.
  at::Tensor synthesize_and_sum(const at::Tensor& w, const at::Tensor& ws, const NoiseSource& /*noise*/,
                                const at::Tensor& sums) const override {
    std::vector<at::Tensor> squares;
    at::Tensor images = run(ws, {}, &squares);
    sums.add_(at::cat({w.detach().sum(0, false, at::kDouble), at::stack(squares)}));
    return images;
  }

  int64_t num_sums() const override { return w_dim() + std::ssize(layers_); }

  void update_buffers(const at::Tensor& means) override {
    const at::Tensor values = means.to(compute().real);
    w_avg_.lerp_(values.narrow(0, 0, w_dim()), 1 - spec().w_avg_beta);
    std::vector<at::Tensor> magnitudes;
    for (const Layer& layer : layers_) magnitudes.push_back(layer.magnitude_ema);
    at::_foreach_lerp_(magnitudes, values.slice(0, w_dim()).unbind(), 1 - synthesis_.magnitude_ema_beta);
  }

  int64_t num_ws() const override { return std::ssize(layers_) + 1; }
  const at::Tensor& w_avg() const override { return w_avg_; }
  const Parameters& parameters() const override { return parameters_; }
  Traits traits() const override { return {.can_transform = true}; }

  std::unique_ptr<Generator> make_like(const Compute& compute) const override {
    return make_generator(synthesis_, spec(), image(), compute, std::nullopt);
  }

  std::vector<FeatureMap> feature_maps() const override {
    std::vector<FeatureMap> maps;
    for (const Layer& layer : layers_)
      maps.push_back({padded_channels(layer.plan.output.channels), layer.plan.output.size, layer.type, 1});
    return maps;
  }

  // A layer belongs to the smallest block that has the pixels for its bandwidth.
  std::optional<int64_t> block_of(std::string_view tensor) const override {
    if (tensor.starts_with("synthesis.input.")) return 4;
    for (const Layer& layer : layers_) {
      const auto pixels = static_cast<uint64_t>(std::ceil((2 * layer.plan.output.cutoff) - 1e-9));
      if (tensor.starts_with(fmt::format("synthesis.{}.", layer.plan.name)))
        return std::bit_ceil(std::max<uint64_t>(pixels, 4));
    }
    return std::nullopt;
  }

  std::vector<at::Tensor> style_weights() const override {
    std::vector<at::Tensor> weights;
    for (const Layer& layer : hidden_layers()) weights.push_back(layer.affine.weight.detach());
    return weights;
  }

 private:
  std::span<const Layer> hidden_layers() const { return std::span(layers_).first(layers_.size() - 1); }

  at::Tensor synthesis(const at::Tensor& ws, const SynthesisOptions& options) const override {
    return run(ws, options.transform, nullptr);
  }

  // [layers, N, the most inputs], for all layers at once.
  at::Tensor styles_of(const at::Tensor& ws) const {
    std::vector<at::Tensor> weights;
    std::vector<at::Tensor> biases;
    int64_t width = 0;
    for (const Layer& layer : layers_) {
      weights.push_back(layer.affine.weight);
      biases.push_back(layer.affine.bias);
      width = std::max(width, layer.plan.input.channels);
    }
    const at::Tensor products =
        ops::batched_linear(ws.slice(1, 1).transpose(0, 1), ops::stack_padded(weights, width));
    return at::add(ops::stack_padded(biases, width).unsqueeze(1), products,
                   1 / std::sqrt(static_cast<double>(w_dim())));
  }

  // The paper divides styles and weights by their RMS. Demodulation cancels that, so it is left out.
  at::Tensor run(const at::Tensor& ws, const at::Tensor& transform, std::vector<at::Tensor>* squares) const {
    const at::Tensor styles = styles_of(ws);
    std::vector<ops::WeightSpec> weights;
    int64_t width = 0;
    for (const Layer& layer : hidden_layers()) {
      weights.push_back({layer.weight, layer.type});
      width = std::max(width, layer.plan.input.channels);
    }
    const std::vector<ops::Modulation> modulations =
        ops::modulate(weights, styles.slice(0, 0, -1).narrow(2, 0, width));

    at::Tensor x = input_(ws.select(1, 0), transform);
    at::Tensor applied_styles;
    for (size_t i = 0; i < layers_.size(); ++i) {
      const Layer& layer = layers_[i];
      if (squares != nullptr) squares->push_back(sum_of_mean_squares(x, layer.plan.input, compute().real));
      if (layer.plan.is_to_rgb) {
        x = layer.to_rgb(x, styles[-1].narrow(1, 0, layer.plan.input.channels));
        break;
      }
      if (!applied_styles.defined()) x = layer.styled(x, modulations[i]);
      // Applying the next layer's styles here saves a pass, but the magnitudes are measured without them.
      const bool styles_next = squares == nullptr && i + 1 < modulations.size();
      applied_styles = styles_next ? modulations[i + 1].styles : at::Tensor();
      x = layer(x, modulations[i], applied_styles);
    }
    return x * synthesis_.output_scale;
  }

  SynthesisSpec synthesis_;
  Parameters parameters_;
  at::Tensor w_avg_;
  stylegan2::Mapping mapping_;
  FourierInput input_;
  std::vector<Layer> layers_;
};

}  // namespace

std::unique_ptr<Generator> make_generator(const SynthesisSpec& synthesis, const GeneratorSpec& spec,
                                          const ImageSpec& image, const Compute& compute, Seed seed) {
  return std::make_unique<AliasFreeGenerator>(synthesis, spec, image, compute, seed,
                                              plan_layers(synthesis, spec.convolutions, image));
}

}  // namespace topgan::networks::stylegan3
