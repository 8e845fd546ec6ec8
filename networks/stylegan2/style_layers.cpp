#include "networks/stylegan2/style_layers.h"

#include <utility>

#include "ops/conv2d.h"

namespace topgan::networks::stylegan2 {

// What a layer scales its output by, in one call of the network.
class StyleLayer::ConsumerStyles {
 public:
  ConsumerStyles(const Consumers& consumers, const SynthesisInputs& inputs)
      : has_torgb_(consumers.torgb != nullptr) {
    if (consumers.conv != nullptr)
      scales_.push_back(conv_.emplace(consumers.conv->modulation(inputs)).styles());
    if (has_torgb_) scales_.push_back(consumers.torgb->styles(inputs));
  }

  const std::vector<at::Tensor>& scales() const { return scales_; }

  // From the output times each of the scales.
  Features features(const std::vector<at::Tensor>& scaled) const {
    return {conv_ ? scaled.front() : at::Tensor(), has_torgb_ ? scaled.back() : at::Tensor(), conv_};
  }

 private:
  bool has_torgb_;
  std::optional<ops::Modulation> conv_;
  std::vector<at::Tensor> scales_;
};

Affine::Affine(Parameters& parameters, const std::string& owner, int64_t w_dim, int64_t channels)
    : weight_(parameters.add(owner + ".affine.weight",
                             parameters.normal(owner + ".affine.weight", {channels, w_dim}))),
      bias_(parameters.add(owner + ".affine.bias", at::ones({channels}))) {}

StyleLayer::StyleLayer(Parameters& parameters, const std::string& name, const GeneratorSpec& generator,
                       const StyleLayerSpec& spec)
    : spec_(spec),
      affine_(parameters, name, generator.w_dim, spec.inputs),
      weight_(parameters.add(name + ".weight",
                             parameters.normal(name + ".weight", {spec.outputs, spec.inputs, 3, 3}))),
      bias_(parameters.add(name + ".bias", at::zeros({spec.outputs}))),
      resampling_(resampling(3, spec.up, 1)),
      activation_(leaky_relu(spec.gain, generator.blocks.conv_clamp)) {
  add_resample_filter(parameters, name);
  if (!generator.use_noise) return;
  noise_strength_ = parameters.add(name + ".noise_strength", at::zeros({}));
  noise_const_ = parameters.add(name + ".noise_const",
                                parameters.normal(name + ".noise_const", {spec.resolution, spec.resolution}),
                                Parameters::Role::kFixed);
}

ops::Modulation StyleLayer::modulation(const SynthesisInputs& inputs) const {
  return {weight_, affine_(inputs.scaled_ws[spec_.row]), true, spec_.type};
}

Features StyleLayer::styled_input(const at::Tensor& constant, const SynthesisInputs& inputs) const {
  const ops::Modulation own = modulation(inputs);
  const at::Tensor x = inputs.resized(constant.expand({own.styles().size(0), -1, -1, -1}), spec_.resolution);
  return {.for_conv = ops::scale_channels(x, own.styles()), .modulation = own};
}

Features StyleLayer::operator()(const Features& x, const SynthesisInputs& inputs) const {
  const ConsumerStyles styles(consumers_, inputs);
  return styles.features(outputs(x, inputs, styles.scales()));
}

Features StyleLayer::merged(const Features& x, const SynthesisInputs& inputs,
                            const std::function<at::Tensor(const at::Tensor&)>& merge) const {
  const ConsumerStyles styles(consumers_, inputs);
  return styles.features(ops::bias_act_scaled(merge(outputs(x, inputs, {})[0]), {}, {}, styles.scales()));
}

std::vector<at::Tensor> StyleLayer::outputs(const Features& x, const SynthesisInputs& inputs,
                                            const std::vector<at::Tensor>& scales) const {
  const FeatureResizer& resize = inputs.resize;
  ops::BiasActTerms terms{.bias = bias_};
  if (noise_const_.defined()) {
    const at::Tensor constant =
        resize ? resize(noise_const_.unsqueeze(0).unsqueeze(0), spec_.resolution)[0][0] : noise_const_;
    terms.noise = inputs.noise(spec_.row, constant);
  }
  if (terms.noise.defined()) terms.noise_strength = noise_strength_;
  const at::Tensor input = x.for_conv.to(spec_.type);
  if (!resize || spec_.up == 1) return x.modulation->apply(input, resampling_, terms, activation_, scales);
  // The new size must come between the convolution and the noise.
  const at::Tensor convolved = x.modulation->apply(input, resampling_, {}, {}, {})[0];
  return ops::bias_act_scaled(resize(convolved, spec_.resolution), terms, activation_, scales);
}

ToRgb::ToRgb(Parameters& parameters, const std::string& name, const Architecture& architecture,
             int64_t inputs, int64_t row)
    : row_(row),
      affine_(parameters, name, architecture.generator.w_dim, inputs),
      weight_(
          parameters.add(name + ".weight",
                         parameters.normal(name + ".weight", {architecture.image.channels, inputs, 1, 1}))),
      bias_(parameters.add(name + ".bias", at::zeros({architecture.image.channels}))),
      activation_{.clamp = architecture.generator.blocks.conv_clamp.value_or(ops::kNoClamp)} {}

// The weight's gain goes into the styles, where it keeps half-precision features small.
at::Tensor ToRgb::styles(const SynthesisInputs& inputs) const {
  return affine_(inputs.scaled_ws[row_]) / std::sqrt(static_cast<double>(weight_.size(1)));
}

at::Tensor ToRgb::operator()(Features& x) const {
  const at::Tensor styled = std::exchange(x.for_torgb, {});
  return ops::bias_act(ops::conv2d(styled, weight_, {}), {bias_}, activation_).to(bias_.scalar_type());
}

}  // namespace topgan::networks::stylegan2
