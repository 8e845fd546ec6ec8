#include "ops/reference.h"

#include "ops/autograd.h"
#include "ops/backend/adam.h"
#include "ops/backend/warp.h"

namespace topgan::ops::reference {
namespace {

at::Tensor nonlinearity(const at::Tensor& x, const Activation& activation) {
  switch (activation.nonlinearity) {
    case Nonlinearity::kRelu:
      return at::relu(x);
    case Nonlinearity::kLeakyRelu:
      return at::leaky_relu(x, activation.alpha);
    case Nonlinearity::kTanh:
      return at::tanh(x);
    case Nonlinearity::kSigmoid:
      return at::sigmoid(x);
    case Nonlinearity::kElu:
      return at::elu(x);
    case Nonlinearity::kSelu:
      return at::selu(x);
    case Nonlinearity::kSoftplus:
      return at::softplus(x);
    case Nonlinearity::kSwish:
      return x * at::sigmoid(x);
    case Nonlinearity::kLinear:
      break;
  }
  return x;
}

at::Tensor activate(const at::Tensor& x, const Activation& activation) {
  at::Tensor y = nonlinearity(x, activation);
  if (activation.gain != 1) y = y * activation.gain;
  return activation.clamp == kNoClamp ? y : y.clamp(-activation.clamp, activation.clamp);
}

// A term [C] or [N, C], ready to broadcast over x.
at::Tensor per_channel(const at::Tensor& term, const at::Tensor& x) {
  return (x.dim() == 4 ? term.unsqueeze(-1).unsqueeze(-1) : term).to(x.scalar_type());
}

// LibTorch's second derivative of a convolution always includes the weight's, at one more convolution per
// channel, on transposed views. A fixed filter needs only its adjoint: the flipped taps over a padded image.
at::Tensor filter_each_channel(const at::Tensor& x, const at::Tensor& taps) {
  const auto correlation = [&](const at::Tensor& kernel, std::array<int64_t, 2> padding) {
    // Contiguous, as not all of the routes that a GPU may take accept strides.
    const at::Tensor weight = kernel.repeat({x.size(1), 1, 1, 1}).to(x.options());
    return [=](const at::Tensor& image) {
      return at::conv2d(image.contiguous(), weight, {}, 1, padding, 1, image.size(1));
    };
  };
  return apply_linear(
      x, {correlation(taps, {0, 0}), correlation(taps.flip({0, 1}), {taps.size(0) - 1, taps.size(1) - 1})});
}

// Unlike reflection_pad2d, this has a backward pass that repeats bit for bit on a GPU.
at::Tensor reflected(const at::Tensor& x, int64_t dim, int64_t margin) {
  return at::cat({x.narrow(dim, 1, margin).flip(dim), x, x.narrow(dim, -1 - margin, margin).flip(dim)}, dim);
}

// Zeros outside. LibTorch's grid_sampler has no second derivative, so this gathers the four neighbours.
at::Tensor sample_bilinearly(const at::Tensor& images, const at::Tensor& x, const at::Tensor& y) {
  const int64_t height = images.size(2);
  const int64_t width = images.size(3);
  at::Tensor sum = at::zeros({}, images.options());
  for (const at::Tensor& row : {y.floor(), y.floor() + 1}) {
    for (const at::Tensor& column : {x.floor(), x.floor() + 1}) {
      const at::Tensor inside = (row >= 0) & (row < height) & (column >= 0) & (column < width);
      const at::Tensor weight = (1 - (y - row).abs()) * (1 - (x - column).abs()) * inside;
      const at::Tensor index = (row.to(at::kLong) * width + column.to(at::kLong)) * inside;
      const at::Tensor taken =
          images.flatten(2).gather(2, index.flatten(1).unsqueeze(1).expand({-1, images.size(1), -1}));
      sum = sum + taken.unflatten(2, {x.size(1), x.size(2)}) * weight.unsqueeze(1).to(images.scalar_type());
    }
  }
  return sum;
}

}  // namespace

FeaturesAndRgb bias_act(const at::Tensor& x, const BiasActTerms& terms, const Activation& activation,
                        const at::Tensor& to_rgb) {
  at::Tensor y = x;
  if (terms.scale.defined()) y = y * per_channel(terms.scale, x);
  if (terms.noise.defined()) {
    const at::Tensor noise = terms.noise.to(x.scalar_type());
    y = y + (terms.noise_strength.defined() ? noise * per_channel(terms.noise_strength, x) : noise);
  }
  if (terms.bias.defined()) y = y + per_channel(terms.bias, x);
  y = activate(y, activation);

  at::Tensor rgb;
  if (to_rgb.defined()) {
    rgb = at::einsum("nchw,njc->njhw", {y, to_rgb.to(x.scalar_type())}).to(to_rgb.scalar_type());
    if (!terms.output_scale.defined()) return {{}, rgb};
  }
  if (terms.output_scale.defined()) y = y * per_channel(terms.output_scale, x);
  return {terms.addend.defined() ? y + terms.addend : y, rgb};
}

at::Tensor weight_factor(const at::Tensor& weight, double gain, bool normalised) {
  if (!normalised) return at::scalar_tensor(gain, at::kDouble);
  return gain / at::linalg_vector_norm(weight.detach(), INFINITY, {1, 2, 3}, true);
}

ScaledWeights scale_weights(const std::vector<WeightSpec>& specs, bool with_squares) {
  ScaledWeights result;
  Extent most{};
  for (const WeightSpec& spec : specs) {
    result.layers.push_back({spec.weight * weight_factor(spec.weight, spec.gain, spec.normalised)});
    most = {std::max(most.height, spec.weight.size(0)), std::max(most.width, spec.weight.size(1))};
  }
  if (!with_squares) return result;
  std::vector<at::Tensor> squares;
  for (const auto& [weight, gain] : result.layers) {
    squares.push_back(at::constant_pad_nd(weight.square().sum({2, 3}),
                                          {0, most.width - weight.size(1), 0, most.height - weight.size(0)}));
  }
  result.squares = at::stack(squares);
  return result;
}

at::Tensor upfirdn2d(const at::Tensor& x, const Filter& filter, const FirOptions& options) {
  const auto& [up, down, padding, flip, gain] = options;
  const at::Tensor spaced = at::constant_pad_nd(x.unsqueeze(3).unsqueeze(5), {0, up.x - 1, 0, 0, 0, up.y - 1})
                                .reshape({x.size(0), x.size(1), x.size(2) * up.y, x.size(3) * up.x});
  // Padding comes before cropping, which may take more than the image itself.
  const auto plus = [](int64_t pad) { return std::max<int64_t>(pad, 0); };
  at::Tensor y = at::constant_pad_nd(
      spaced, {plus(padding.left), plus(padding.right), plus(padding.top), plus(padding.bottom)});
  y = y.slice(2, plus(-padding.top), y.size(2) - plus(-padding.bottom))
          .slice(3, plus(-padding.left), y.size(3) - plus(-padding.right));

  const auto oriented = [&](const at::Tensor& taps) {
    return options.flip_filter ? taps : taps.flip({0, 1});
  };
  // From this size on, two passes are faster than one.
  if (filter.is_separable() && filter.width() >= 8) {
    const at::Tensor taps = at::tensor(filter.taps(), at::kDouble);
    y = filter_each_channel(y, oriented(taps.unsqueeze(0)));
    y = filter_each_channel(y, oriented(taps.unsqueeze(1)) * gain);
  } else {
    y = filter_each_channel(y, oriented(filter.to_tensor()) * gain);
  }
  return y.slice(2, 0, {}, down.y).slice(3, 0, {}, down.x);
}

at::Tensor filtered_lrelu(const at::Tensor& x, const at::Tensor& bias, const at::Tensor& scale,
                          const FilteredLrelu& spec) {
  const auto& [up_filter, down_filter, up, down, padding, gain, slope, clamp, flip] = spec;
  const at::Tensor v = reference::upfirdn2d(reference::bias_act(x, {bias, scale}, {}, {}).features, up_filter,
                                            {{up, up}, {}, padding, flip, static_cast<double>(up * up)});
  return reference::upfirdn2d(activate(v, {Nonlinearity::kLeakyRelu, gain, clamp, slope}), down_filter,
                              {.down = {down, down}, .flip_filter = flip});
}

at::Tensor conv2d(const at::Tensor& x, const at::Tensor& weight, const ConvGeometry& geometry) {
  return at::conv2d(x, (weight * geometry.gain).to(x.scalar_type()), {}, geometry.stride,
                    {geometry.padding.height, geometry.padding.width});
}

at::Tensor conv2d_transposed(const at::Tensor& y, const at::Tensor& weight, const ConvGeometry& geometry,
                             Extent extent) {
  const auto& [stride, padding, gain] = geometry;
  return at::conv_transpose2d(y, (weight * gain).to(y.scalar_type()), {}, stride,
                              {padding.height, padding.width},
                              {(extent.height + 2 * padding.height - weight.size(2)) % stride,
                               (extent.width + 2 * padding.width - weight.size(3)) % stride});
}

at::Tensor conv2d_resample(const at::Tensor& x, const at::Tensor& weight, const Resampling& resampling) {
  const int64_t up = resampling.up;
  const int64_t down = resampling.down;
  at::Tensor y = reference::upfirdn2d(
      x, up > 1 ? resampling.filter : Filter(),
      {{up, up}, {}, resampling.total_padding(), resampling.flip_filter, static_cast<double>(up * up)});
  y = at::conv2d(y, (resampling.flip_weight ? weight : weight.flip({2, 3})).to(x.scalar_type()), {}, 1,
                 at::IntArrayRef{0, 0}, 1, resampling.groups);
  if (down == 1) return y;
  return reference::upfirdn2d(y, resampling.filter,
                              {.down = {down, down}, .flip_filter = resampling.flip_filter});
}

at::Tensor demodulation(const at::Tensor& weight, const at::Tensor& styles) {
  const at::Tensor modulated = weight.unsqueeze(0) * styles.view({styles.size(0), 1, -1, 1, 1});
  return (modulated.square().sum({2, 3, 4}) + kDemodulationEpsilon).rsqrt();
}

at::Tensor supersample(const at::Tensor& images, const at::Tensor& matrices, const Filter& filter) {
  const auto grid_axis = [&](int64_t size) {
    const int64_t points = warp_grid_size(size);
    return (at::arange(points, matrices.options()) + (1 - points / 2)) / 2;
  };
  const at::Tensor rows = grid_axis(images.size(2)).unsqueeze(1);
  const at::Tensor columns = grid_axis(images.size(3));
  const auto position = [&](int64_t axis) {
    const at::Tensor row = matrices.select(1, axis).unsqueeze(-1).unsqueeze(-1);
    return row.select(1, 0) * columns + row.select(1, 1) * rows + row.select(1, 2);
  };
  const at::Tensor x = position(0);
  const at::Tensor y = position(1);

  // Reflecting further than the filter can see from these positions would change nothing.
  const auto margin = [](const at::Tensor& positions, int64_t size) {
    const double beyond = positions.abs().max().item<double>() - static_cast<double>(size) / 2 + kWarpWindow;
    return static_cast<int64_t>(clamp<double>(beyond, 0, static_cast<double>(size - 1)));
  };
  const int64_t across = margin(x, images.size(3));
  const int64_t down = margin(y, images.size(2));
  const at::Tensor upsampled =
      reference::upfirdn2d(reflected(reflected(images, 3, across), 2, down), filter,
                           {.up = {2, 2}, .padding = Padding::for_upsampling(filter, 2), .gain = 4});
  return sample_bilinearly(upsampled, 2 * x + (upsampled.size(3) / 2 - 1),
                           2 * y + (upsampled.size(2) / 2 - 1));
}

void adam_update(const AdamTensors& tensors, const AdamStep& step) {
  tensors.non_finite.add_(tensors.gradients.isfinite().logical_not().sum());
  const at::Tensor gradients = at::nan_to_num(tensors.gradients, 0, kInfiniteGradient, -kInfiniteGradient);
  tensors.second_moments.mul_(step.beta2).addcmul_(gradients, gradients, 1 - step.beta2);
  tensors.parameters.addcdiv_(gradients,
                              (tensors.second_moments / step.bias_correction()).sqrt() + step.epsilon,
                              -step.learning_rate);
}

}  // namespace topgan::ops::reference
