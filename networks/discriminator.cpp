#include "networks/discriminator.h"

#include "base/random.h"
#include "base/text.h"
#include "networks/layers.h"

namespace topgan::networks {
namespace {

struct Block {
  at::ScalarType type;
  std::optional<Conv> fromrgb;
  Conv conv0, conv1;
  std::optional<Conv> skip;
};

// Counts `frozen_layers` down by the layers that it makes.
Block make_block(Parameters& parameters, const Architecture& architecture, int64_t resolution,
                 int64_t& frozen_layers) {
  const BlocksSpec& blocks = architecture.discriminator.blocks;
  const std::string name = concat("b", resolution);
  const int64_t inputs = blocks.channels(resolution);
  const int64_t outputs = blocks.channels(resolution / 2);
  const bool residual = blocks.topology == Topology::kResnet;
  const auto conv = [&](const char* layer, ConvSpec spec) {
    spec.clamp = blocks.conv_clamp;
    if (frozen_layers-- > 0) spec.role = Parameters::Role::kFixed;
    return Conv(parameters, concat(name, ".", layer), spec);
  };

  add_resample_filter(parameters, name);
  std::optional<Conv> fromrgb;
  if (resolution == architecture.image.resolution || blocks.topology == Topology::kSkip) {
    fromrgb = conv("fromrgb", {architecture.image.channels, inputs, 1});
  }
  Block block{
      block_type(parameters.compute(), blocks, resolution, architecture.image.resolution), std::move(fromrgb),
      conv("conv0", {inputs, inputs, 3}),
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

// The 4×4 block.
struct Epilogue {
  std::optional<Conv> fromrgb;
  Conv conv;
  Dense fc, out;
};

Epilogue make_epilogue(Parameters& parameters, const Architecture& architecture, int64_t outputs) {
  const DiscriminatorSpec& spec = architecture.discriminator;
  const int64_t channels = spec.blocks.channels(4);
  std::optional<Conv> fromrgb;
  if (spec.blocks.topology == Topology::kSkip || architecture.image.resolution == 4) {
    fromrgb.emplace(parameters, "b4.fromrgb", ConvSpec{architecture.image.channels, channels, 1});
  }
  return {std::move(fromrgb),
          {parameters,
           "b4.conv",
           {.inputs = channels + spec.mbstd_channels,
            .outputs = channels,
            .kernel = 3,
            .clamp = spec.blocks.conv_clamp}},
          {parameters, "b4.fc", {16 * channels, channels}},
          {parameters, "b4.out", {channels, outputs, false}}};
}

// Appends, as `statistics` constant maps, how much the features vary within each group of samples.
at::Tensor with_minibatch_deviation(const at::Tensor& x, int64_t group, int64_t statistics) {
  TORCH_CHECK(x.size(0) % group == 0, "a batch of ", x.size(0), " can't be cut into groups of ", group);
  const int64_t groups = x.size(0) / group;
  const at::Tensor pixels = x.permute({0, 2, 3, 1}).reshape({groups, group, 16, x.size(1)});
  const at::Tensor deviation = ((pixels - pixels.mean(1, true)).square().mean(1, true) + 1e-8).sqrt();
  const at::Tensor maps = deviation.unflatten(3, {statistics, -1}).mean({2, 4}).unsqueeze(2);
  return at::cat({pixels, maps.expand({-1, group, 16, -1})}, 3)
      .view({x.size(0), 4, 4, -1})
      .permute({0, 3, 1, 2});
}

at::Tensor plus_image(const at::Tensor& x, const Conv& fromrgb, const at::Tensor& image) {
  return x.defined() ? x + fromrgb(image) : fromrgb(image);
}

}  // namespace

struct Discriminator::Layers {
  std::vector<Block> blocks;
  Epilogue epilogue;
  std::optional<Mapping> mapping;
  DiscriminatorSpec spec;
};

Discriminator::Discriminator(const Architecture& architecture, const Compute& compute, uint64_t seed,
                             int64_t frozen_layers)
    : parameters_(compute, random_key(seed, "discriminator")) {
  const DiscriminatorSpec& spec = architecture.discriminator;
  const int64_t label_dim = architecture.image.label_dim;
  const int64_t outputs = label_dim > 0 ? spec.cmap_dim.value_or(spec.blocks.channels(4)) : 1;
  std::vector<Block> blocks;
  for (int64_t resolution = architecture.image.resolution; resolution > 4; resolution /= 2) {
    blocks.push_back(make_block(parameters_, architecture, resolution, frozen_layers));
  }
  Layers layers{std::move(blocks), make_epilogue(parameters_, architecture, outputs), {}, spec};
  if (label_dim > 0) layers.mapping.emplace(parameters_, spec.mapping, 0, label_dim, outputs);
  layers_ = std::make_unique<Layers>(std::move(layers));
  parameters_.pack();
}

Discriminator::Discriminator(Discriminator&&) noexcept = default;
Discriminator::~Discriminator() = default;

at::Tensor Discriminator::score(const at::Tensor& images, const at::Tensor& labels,
                                int64_t mbstd_group) const {
  const auto& [blocks, epilogue, mapping, spec] = *layers_;
  at::Tensor image = images;
  at::Tensor x;
  for (const Block& block : blocks) {
    if (x.defined()) x = x.to(block.type);
    if (block.fromrgb) x = plus_image(x, *block.fromrgb, image.to(block.type));
    if (spec.blocks.topology == Topology::kSkip) image = ops::downsample2d(image, resample_filter());
    const at::Tensor branch = block.conv1(block.conv0(x));
    x = block.skip ? (*block.skip)(x).add_(branch) : branch;
  }

  if (x.defined()) x = x.to(images.scalar_type());
  if (epilogue.fromrgb) x = plus_image(x, *epilogue.fromrgb, image);
  x = epilogue.conv(with_minibatch_deviation(x, mbstd_group, spec.mbstd_channels));
  x = epilogue.out(epilogue.fc(x.flatten(1)));
  if (!mapping) return x.squeeze(1);
  return (x * (*mapping)({}, labels)).sum(1) / std::sqrt(static_cast<double>(x.size(1)));
}

}  // namespace topgan::networks
