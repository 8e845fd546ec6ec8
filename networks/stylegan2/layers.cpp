#include "networks/stylegan2/layers.h"

#include "base/errors.h"
#include "ops/bias_act.h"
#include "ops/from_rgb.h"
#include "ops/linear.h"

namespace topgan::networks::stylegan2 {
namespace {

double rsqrt(int64_t fan_in) { return 1 / std::sqrt(static_cast<double>(fan_in)); }

at::Tensor pixel_norm(const at::Tensor& x) { return x * (x.square().mean(1, true) + 1e-8).rsqrt(); }

}  // namespace

const ops::Filter& resample_filter() {
  static const ops::Filter filter({1.0 / 8, 3.0 / 8, 3.0 / 8, 1.0 / 8});
  return filter;
}

void add_resample_filter(Parameters& parameters, const std::string& owner) {
  parameters.add_constant(owner + ".resample_filter", resample_filter().to_tensor());
}

ops::Resampling resampling(int64_t kernel, int64_t up, int64_t down) {
  return {.filter = resample_filter(),
          .up = up,
          .down = down,
          .padding = ops::Padding::all(kernel / 2),
          .flip_weight = up == 1};
}

ops::Activation leaky_relu(double gain, std::optional<double> clamp) {
  return {ops::Nonlinearity::kLeakyRelu, gain * ops::kSqrt2, gain * clamp.value_or(ops::kNoClamp)};
}

Blocks::Blocks(const ConvolutionsSpec& given, const ImageSpec& pictures, const Pyramid& sizes,
               const Compute& compute)
    : convolutions(given),
      image(pictures),
      pyramid(sizes),
      real(compute.real),
      half(c10::isReducedFloatingType(compute.half) ? compute.half : real),
      first_half_block(
          std::max<int64_t>((2 * pyramid.top) >> std::clamp<int64_t>(given.half_resolutions, 0, 32), 8)) {
  if (channels(pyramid.top) < 1) {
    throw UserError("its channel base of {} leaves no channels at {}, where {} would be usual",
                    given.channel_base, image.size.text(), 16 * pyramid.top);
  }
}

std::vector<FeatureMap> Blocks::feature_maps() const {
  std::vector<FeatureMap> maps;
  for (int64_t block = 4; block <= pyramid.top; block *= 2)
    maps.push_back({channels(block), pyramid.size_at(block), type(block)});
  return maps;
}

// The leaky ReLU commutes with a positive factor, so the multiplier of weight and bias can wait for the gain.
Linear::Linear(Parameters& parameters, const std::string& name, const LinearSpec& spec)
    : weight_(parameters.add(
          name + ".weight",
          parameters.normal(name + ".weight", {spec.outputs, spec.inputs}) / spec.lr_multiplier)),
      bias_(parameters.add(name + ".bias", at::zeros({spec.outputs}))),
      activation_(spec.activated ? leaky_relu(spec.lr_multiplier)
                                 : ops::Activation{.gain = spec.lr_multiplier}) {}

at::Tensor Linear::operator()(const at::Tensor& x) const {
  return ops::bias_act(ops::linear(x, weight_, rsqrt(x.size(1))), {bias_}, activation_);
}

Conv2d::Conv2d(Parameters& parameters, const std::string& name, const Conv2dSpec& spec)
    : weight(parameters.add(
          name + ".weight",
          parameters.normal(name + ".weight", {spec.outputs, spec.inputs, spec.kernel, spec.kernel}),
          spec.role)),
      bias(spec.activated ? parameters.add(name + ".bias", at::zeros({spec.outputs}), spec.role)
                          : at::Tensor()),
      resampling(stylegan2::resampling(spec.kernel, spec.up, spec.down)),
      weight_gain(rsqrt(spec.inputs * spec.kernel * spec.kernel) * (spec.activated ? 1 : spec.gain)),
      activation(leaky_relu(spec.gain, spec.clamp)) {
  add_resample_filter(parameters, name);
}

at::Tensor Conv2d::operator()(const at::Tensor& x) const {
  const at::Tensor y = ops::conv2d_resample(x, weight, resampling, weight_gain);
  return bias.defined() ? ops::bias_act(y, {bias}, activation) : y;
}

// cuDNN takes no gain, and a scaled copy of the weight is large. The activation commutes with the gain, but
// half precision could overflow before it.
Conv2d Conv2d::for_features(at::ScalarType features) const {
  Conv2d layer = *this;
  if (weight.is_cpu() || !bias.defined() || features != weight.scalar_type()) return layer;
  layer.bias = bias / weight_gain;
  layer.activation.gain *= std::exchange(layer.weight_gain, 1);
  return layer;
}

ops::Branches Conv2d::from_rgb(const at::Tensor& image, at::ScalarType features,
                               const std::optional<ops::Downsampling>& downsampling) const {
  return ops::from_rgb(image, weight * weight_gain, bias, activation, features, downsampling);
}

Mapping::Mapping(Parameters& parameters, const MappingSpec& spec, int64_t z_dim, int64_t label_dim,
                 int64_t outputs) {
  int64_t inputs = z_dim;
  if (label_dim > 0) {
    const int64_t features = spec.embed_features.value_or(outputs);
    embed_.emplace(parameters, "mapping.embed", LinearSpec{label_dim, features, false});
    inputs += features;
  }
  for (int64_t i = 0; i < spec.layers; ++i) {
    const int64_t features = i + 1 < spec.layers ? spec.layer_features.value_or(outputs) : outputs;
    layers_.emplace_back(parameters, fmt::format("mapping.fc{}", i),
                         LinearSpec{inputs, features, true, spec.lr_multiplier});
    inputs = features;
  }
  if (inputs != outputs) throw UserError("the output of its mapping network has the wrong width");
}

at::Tensor Mapping::operator()(const at::Tensor& z, const at::Tensor& labels) const {
  TORCH_CHECK(!embed_ || labels.defined(), "a conditional network needs labels");
  at::Tensor x = z.defined() ? pixel_norm(z) : z;
  if (embed_) {
    const at::Tensor embedded = pixel_norm((*embed_)(labels));
    x = x.defined() ? at::cat({x, embedded}, 1) : embedded;
  }
  for (const Linear& layer : layers_) x = layer(x);
  return x;
}

}  // namespace topgan::networks::stylegan2
