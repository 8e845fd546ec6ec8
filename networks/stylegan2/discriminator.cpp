#include "networks/stylegan2/discriminator.h"

#include "base/errors.h"
#include "ops/blur_bias_act.h"
#include "ops/conv2d.h"

namespace topgan::networks::stylegan2 {
namespace {

// Counts `frozen_layers` down by the layers that it makes.
DiscriminatorBlock make_discriminator_block(Parameters& parameters, const DiscriminatorSpec& spec,
                                            const Blocks& blocks, int64_t resolution,
                                            int64_t& frozen_layers) {
  const std::string name = fmt::format("b{}", resolution);
  const int64_t inputs = blocks.channels(resolution);
  const int64_t outputs = blocks.channels(resolution / 2);
  const bool residual = spec.topology == Topology::kResnet;
  const auto conv = [&](const char* layer, Conv2dSpec conv2d) {
    conv2d.clamp = spec.convolutions.conv_clamp;
    if (frozen_layers-- > 0) conv2d.role = Parameters::Role::kFixed;
    return Conv2d(parameters, fmt::format("{}.{}", name, layer), conv2d);
  };

  add_resample_filter(parameters, name);
  std::optional<Conv2d> fromrgb;
  if (resolution == blocks.pyramid.top || spec.topology == Topology::kSkip) {
    fromrgb = conv("fromrgb", {blocks.image.channels, inputs, 1});
  }
  DiscriminatorBlock block{
      blocks.type(resolution), std::move(fromrgb), conv("conv0", {inputs, inputs, 3}),
      conv("conv1",
           {.inputs = inputs, .outputs = outputs, .kernel = 3, .down = 2, .gain = residual ? kSqrtHalf : 1})};
  if (residual) {
    block.skip = conv("skip", {.inputs = inputs,
                               .outputs = outputs,
                               .kernel = 1,
                               .down = 2,
                               .activated = false,
                               .gain = kSqrtHalf});
  }
  return block;
}

std::vector<DiscriminatorBlock> make_discriminator_blocks(Parameters& parameters,
                                                          const DiscriminatorSpec& spec, const Blocks& blocks,
                                                          int64_t frozen_layers) {
  std::vector<DiscriminatorBlock> made;
  for (int64_t resolution = blocks.pyramid.top; resolution > 4; resolution /= 2) {
    made.push_back(make_discriminator_block(parameters, spec, blocks, resolution, frozen_layers));
  }
  return made;
}

// The logit itself, or the vector that the mapped labels are projected on.
int64_t epilogue_outputs(const DiscriminatorSpec& spec, const Blocks& blocks) {
  return blocks.image.label_dim > 0 ? spec.cmap_dim.value_or(blocks.channels(4)) : 1;
}

Epilogue make_epilogue(Parameters& parameters, const DiscriminatorSpec& spec, const Blocks& blocks) {
  const int64_t channels = blocks.channels(4);
  if (spec.mbstd_channels < 1 || channels % spec.mbstd_channels != 0) {
    throw UserError("its discriminator has {} minibatch statistics, which is not supported",
                    spec.mbstd_channels);
  }
  std::optional<Conv2d> fromrgb;
  if (spec.topology == Topology::kSkip || blocks.pyramid.top == 4) {
    fromrgb.emplace(parameters, "b4.fromrgb", Conv2dSpec{blocks.image.channels, channels, 1});
  }
  return {std::move(fromrgb),
          {parameters,
           "b4.conv",
           {.inputs = channels + spec.mbstd_channels,
            .outputs = channels,
            .kernel = 3,
            .clamp = spec.convolutions.conv_clamp}},
          {parameters, "b4.fc", {blocks.pyramid.base.pixels() * channels, channels}},
          {parameters, "b4.out", {channels, epilogue_outputs(spec, blocks), false}}};
}

// Appends, as `statistics` constant maps, how much the features vary within each group of samples.
at::Tensor minibatch_stddev(const at::Tensor& x, int64_t group, int64_t statistics) {
  TORCH_CHECK(x.size(0) % group == 0, "a batch of ", x.size(0), " can't be cut into groups of ", group);
  const int64_t groups = x.size(0) / group;
  const at::Tensor pixels = x.permute({0, 2, 3, 1}).reshape({groups, group, -1, x.size(1)});
  const at::Tensor deviation = ((pixels - pixels.mean(1, true)).square().mean(1, true) + 1e-8).sqrt();
  const at::Tensor maps = deviation.unflatten(3, {statistics, -1}).mean({2, 4}).unsqueeze(2);
  return at::cat({pixels, maps.expand({-1, group, pixels.size(2), -1})}, 3)
      .view({x.size(0), x.size(2), x.size(3), -1})
      .permute({0, 3, 1, 2});
}

std::optional<ops::Downsampling> skip_downsampling(const DiscriminatorBlock& block) {
  if (!block.skip) return std::nullopt;
  return {{resample_filter(), {.down = {2, 2}, .padding = block.skip->resampling.total_padding()}}};
}

// The layers' steps are regrouped, so that the features are read and written only once between convolutions.
ops::Branches run_block(const DiscriminatorBlock& block, ops::Branches input,
                        const std::optional<ops::Downsampling>& next_skip) {
  const Conv2d conv0 = block.conv0.for_features(block.type);
  const Conv2d conv1 = block.conv1.for_features(block.type);
  std::vector<ops::WeightSpec> specs = {conv0.weight_spec(block.type), conv1.weight_spec(block.type)};
  if (block.skip) specs.push_back(block.skip->weight_spec(block.type));
  const std::vector<ops::ScaledWeight> weights = ops::scale_weights(specs, /*with_squares=*/false).layers;
  // It lets go of x, which only a backward pass may still need.
  const auto convolved = [&](at::Tensor& x, size_t layer, int64_t stride, int64_t padding) {
    return ops::conv2d(std::exchange(x, {}).to(block.type), weights[layer].weight,
                       {stride, {padding, padding}, weights[layer].gain});
  };

  const at::Tensor skipped = block.skip ? convolved(input.filtered, 2, 1, 0) : at::Tensor();
  at::Tensor x = convolved(input.unchanged, 0, 1, 1);
  x = ops::bias_act_blur(x, conv0.bias, conv0.activation, resample_filter(),
                         {.padding = conv1.resampling.total_padding()});
  x = convolved(x, 1, 2, 0);
  return ops::bias_act_branches(x, conv1.bias, skipped, conv1.activation, next_skip);
}

// Only the skip topology has features to add to, and it has no branches.
ops::Branches plus_image(const at::Tensor& x, const Conv2d& fromrgb, const at::Tensor& image,
                         at::ScalarType type, const std::optional<ops::Downsampling>& skip) {
  ops::Branches features = fromrgb.from_rgb(image, type, skip);
  if (x.defined()) features.unchanged = x.to(type) + features.unchanged;
  return features;
}

}  // namespace

Discriminator::Discriminator(const DiscriminatorSpec& spec, const ImageSpec& image, const Pyramid& pyramid,
                             const Compute& compute, uint64_t seed, int64_t frozen_layers)
    : spec_(spec),
      layout_(spec.convolutions, image, pyramid, compute),
      parameters_(compute, seed, "discriminator"),
      blocks_(make_discriminator_blocks(parameters_, spec, layout_, frozen_layers)),
      epilogue_(make_epilogue(parameters_, spec, layout_)) {
  if (const int64_t label_dim = image.label_dim; label_dim > 0) {
    mapping_.emplace(parameters_, spec.mapping, 0, label_dim, epilogue_outputs(spec, layout_));
  }
  parameters_.pack();
}

at::Tensor Discriminator::score(const at::Tensor& images, const at::Tensor& labels,
                                int64_t mbstd_group) const {
  at::Tensor image = images;
  ops::Branches features;
  for (auto block = blocks_.begin(); block != blocks_.end(); ++block) {
    if (block->fromrgb)
      features =
          plus_image(features.unchanged, *block->fromrgb, image, block->type, skip_downsampling(*block));
    if (spec_.topology == Topology::kSkip) image = ops::downsample2d(image, resample_filter());
    features = run_block(*block, std::move(features),
                         block + 1 == blocks_.end() ? std::nullopt : skip_downsampling(block[1]));
  }

  if (epilogue_.fromrgb)
    features = plus_image(features.unchanged, *epilogue_.fromrgb, image, images.scalar_type(), {});
  at::Tensor x = features.unchanged.to(images.scalar_type());
  x = epilogue_.conv.for_features(x.scalar_type())(minibatch_stddev(x, mbstd_group, spec_.mbstd_channels));
  x = epilogue_.out(epilogue_.fc(x.flatten(1)));
  if (!mapping_) return x.squeeze(1);
  return (x * (*mapping_)({}, labels)).sum(1) / std::sqrt(static_cast<double>(x.size(1)));
}

}  // namespace topgan::networks::stylegan2
