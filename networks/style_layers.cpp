#include "networks/style_layers.h"

#include "ops/conv2d.h"

namespace topgan::networks {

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

ops::Modulation StyleLayer::modulation(const std::vector<at::Tensor>& scaled_ws) const {
  return {weight_, affine_(scaled_ws[spec_.row]), true, spec_.type};
}

std::vector<at::Tensor> StyleLayer::operator()(const at::Tensor& styled, const ops::Modulation& modulation,
                                               const NoiseSource& noise, const Refit& refit,
                                               const std::vector<at::Tensor>& next_styles) const {
  ops::BiasActTerms terms{.bias = bias_};
  if (noise_const_.defined()) {
    terms.noise =
        noise(spec_.row,
              refit ? refit(noise_const_.unsqueeze(0).unsqueeze(0), spec_.resolution)[0][0] : noise_const_);
  }
  if (terms.noise.defined()) terms.noise_strength = noise_strength_;
  const at::Tensor input = styled.to(spec_.type);
  if (!refit || spec_.up == 1) return modulation.apply(input, resampling_, terms, activation_, next_styles);
  const at::Tensor convolved = modulation.apply(input, resampling_, {}, {}, {})[0];
  return ops::bias_act_scaled(refit(convolved, spec_.resolution), terms, activation_, next_styles);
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
at::Tensor ToRgb::styles(const std::vector<at::Tensor>& scaled_ws) const {
  return affine_(scaled_ws[row_]) / std::sqrt(static_cast<double>(weight_.size(1)));
}

at::Tensor ToRgb::operator()(const at::Tensor& styled) const {
  return ops::bias_act(ops::conv2d(styled, weight_, {}), {bias_}, activation_).to(bias_.scalar_type());
}

}  // namespace topgan::networks
