#include "networks/stylegan2/generator.h"

#include <bit>
#include <utility>

#include "base/random.h"
#include "base/text.h"

namespace topgan::networks::stylegan2 {
namespace {

int64_t log2(int64_t power_of_two) { return std::countr_zero(static_cast<uint64_t>(power_of_two)); }

GeneratorBlock make_generator_block(Parameters& parameters, const Architecture& architecture,
                                    int64_t resolution) {
  const GeneratorSpec& spec = architecture.generator;
  const std::string name = fmt::format("synthesis.b{}", resolution);
  const int64_t inputs = spec.blocks.channels(resolution / 2);
  const int64_t outputs = spec.blocks.channels(resolution);
  const int64_t row = 2 * log2(resolution) - 4;
  const at::ScalarType type =
      block_type(parameters.compute(), spec.blocks, resolution, architecture.image.resolution);
  const bool residual = spec.blocks.topology == Topology::kResnet && resolution > 4;

  add_resample_filter(parameters, name);
  std::optional<StyleLayer> conv0;
  if (resolution > 4) {
    conv0.emplace(parameters, name + ".conv0", spec,
                  StyleLayerSpec{inputs, outputs, resolution, row - 1, 2, 1, type});
  }
  GeneratorBlock block{resolution,
                       type,
                       std::move(conv0),
                       {parameters,
                        name + ".conv1",
                        spec,
                        {outputs, outputs, resolution, row, 1, residual ? kSqrtHalf : 1, type}}};
  if (residual) {
    block.skip.emplace(parameters, name + ".skip",
                       Conv2dSpec{.inputs = inputs,
                                  .outputs = outputs,
                                  .kernel = 1,
                                  .up = 2,
                                  .activated = false,
                                  .gain = kSqrtHalf});
  }
  if (spec.blocks.topology == Topology::kSkip || resolution == architecture.image.resolution) {
    block.torgb.emplace(parameters, name + ".torgb", architecture, outputs, row + 1);
  }
  return block;
}

void connect(std::vector<GeneratorBlock>& blocks) {
  for (size_t i = 0; i < blocks.size(); ++i) {
    GeneratorBlock& block = blocks[i];
    if (block.conv0) block.conv0->feed({.conv = &block.conv1});
    block.conv1.feed({.conv = i + 1 < blocks.size() ? &*blocks[i + 1].conv0 : nullptr,
                      .torgb = block.torgb ? &*block.torgb : nullptr});
  }
}

// conv1, plus the block's input by way of its skip. `sum` runs from block to block, and carries no styles.
Features residual_conv1(const GeneratorBlock& block, const Features& x, const SynthesisInputs& inputs,
                        at::Tensor& sum) {
  return block.conv1.merged(x, inputs, [&](const at::Tensor& branch) {
    sum = block.skip ? inputs.resized((*block.skip)(sum.to(block.type)), block.resolution) + branch : branch;
    return sum;
  });
}

// The image so far, if there is one, upsampled and with the block's toRGB added.
at::Tensor add_torgb(const GeneratorBlock& block, Features& x, const SynthesisInputs& inputs,
                     const at::Tensor& image) {
  at::Tensor rgb = (*block.torgb)(x);
  if (!image.defined()) return rgb;
  return inputs.resized(ops::upsample2d(image, resample_filter()), block.resolution) + rgb;
}

}  // namespace

Generator::Generator(const Architecture& architecture, const Compute& compute, uint64_t seed)
    : architecture_(architecture),
      parameters_(compute, random_key(seed, "generator")),
      w_avg_(parameters_.add("mapping.w_avg", at::zeros({architecture.generator.w_dim}),
                             Parameters::Role::kFixed)),
      mapping_(parameters_, architecture.generator.mapping, architecture.generator.z_dim,
               architecture.image.label_dim, architecture.generator.w_dim),
      constant_(parameters_.add(
          "synthesis.b4.const",
          parameters_.normal("synthesis.b4.const", {architecture.generator.blocks.channels(4), 4, 4}))) {
  for (int64_t resolution = 4; resolution <= architecture.image.resolution; resolution *= 2) {
    blocks_.push_back(make_generator_block(parameters_, architecture, resolution));
  }
  connect(blocks_);
  parameters_.pack();
}

int64_t Generator::num_ws() const { return 2 * log2(architecture_.image.resolution) - 2; }

// Autograd sums gradients in the order in which their nodes were made, so reordering any op changes bits.
at::Tensor Generator::synthesis(const at::Tensor& ws, const NoiseSource& noise,
                                const FeatureResizer& resize) const {
  const SynthesisInputs inputs{(ws / std::sqrt(static_cast<double>(ws.size(2)))).unbind(1), noise, resize};
  const bool residual = architecture_.generator.blocks.topology == Topology::kResnet;

  Features x = blocks_.front().conv1.styled_input(constant_, inputs);
  at::Tensor sum;
  at::Tensor image;
  for (const GeneratorBlock& block : blocks_) {
    if (block.conv0) x = (*block.conv0)(x, inputs);
    x = residual ? residual_conv1(block, x, inputs, sum) : block.conv1(x, inputs);
    if (block.torgb) image = add_torgb(block, x, inputs, image);
  }
  return image;
}

}  // namespace topgan::networks::stylegan2
