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
  const ImageSize size = architecture.image.size_at(resolution);
  const int64_t row = 2 * log2(resolution) - 4;
  const at::ScalarType type =
      block_type(parameters.compute(), spec.blocks, resolution, architecture.image.resolution);
  const bool residual = spec.blocks.topology == Topology::kResnet && resolution > 4;

  add_resample_filter(parameters, name);
  std::optional<StyleLayer> conv0;
  if (resolution > 4) {
    conv0.emplace(parameters, name + ".conv0", spec,
                  StyleLayerSpec{inputs, outputs, resolution, size, row - 1, 2, 1, type});
  }
  GeneratorBlock block{resolution,
                       type,
                       std::move(conv0),
                       {parameters,
                        name + ".conv1",
                        spec,
                        {outputs, outputs, resolution, size, row, 1, residual ? kSqrtHalf : 1, type}}};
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
    block.torgb.emplace(parameters, name + ".torgb", architecture, outputs);
  }
  return block;
}

std::vector<GeneratorBlock> make_generator_blocks(Parameters& parameters, const Architecture& architecture) {
  std::vector<GeneratorBlock> blocks;
  for (int64_t resolution = 4; resolution <= architecture.image.resolution; resolution *= 2)
    blocks.push_back(make_generator_block(parameters, architecture, resolution));
  return blocks;
}

StyleComputer make_style_computer(const std::vector<GeneratorBlock>& blocks) {
  std::vector<const StyleLayer*> layers;
  std::vector<const ToRgb*> torgbs;
  for (const GeneratorBlock& block : blocks) {
    if (block.conv0) layers.push_back(&*block.conv0);
    layers.push_back(&block.conv1);
    if (block.torgb) torgbs.push_back(&*block.torgb);
  }
  return {layers, torgbs};
}

// conv1, plus the block's input by way of its skip. `sum` runs from block to block, and carries no styles.
ops::FeaturesAndRgb residual_conv1(const GeneratorBlock& block, const at::Tensor& x, LayerInputs inputs,
                                   const SynthesisOptions& options, at::Tensor& sum) {
  const at::Tensor next_styles = std::exchange(inputs.terms.output_scale, {});
  const at::Tensor to_rgb = std::exchange(inputs.to_rgb, {});
  if (block.skip) inputs.terms.addend = options.resized((*block.skip)(sum.to(block.type)), block.resolution);
  sum = block.conv1(x, inputs, options).features;
  return activate(sum, {.output_scale = next_styles}, {}, to_rgb);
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
          parameters_.normal("synthesis.b4.const",
                             {architecture.generator.blocks.channels(4), architecture.image.base.height,
                              architecture.image.base.width}))),
      blocks_(make_generator_blocks(parameters_, architecture)),
      styles_(make_style_computer(blocks_)) {
  parameters_.pack();
}

int64_t Generator::num_ws() const { return 2 * log2(architecture_.image.resolution) - 2; }

// Autograd sums gradients in the order in which their nodes were made, so reordering any op changes bits.
at::Tensor Generator::synthesis(const at::Tensor& ws, const NoiseSource& noise,
                                const FeatureResizer& resize) const {
  const SynthesisOptions options{noise, resize};
  const Styles styles = styles_(ws);
  const bool residual = architecture_.generator.blocks.topology == Topology::kResnet;

  at::Tensor x = ops::scale_channels(options.resized(constant_.expand({ws.size(0), -1, -1, -1}), 4),
                                     styles.of_first_layer);
  at::Tensor sum;
  at::Tensor image;
  for (const GeneratorBlock& block : blocks_) {
    if (block.conv0) x = (*block.conv0)(x, styles.layers[block.conv0->spec.row], options).features;
    const LayerInputs& inputs = styles.layers[block.conv1.spec.row];
    const ops::FeaturesAndRgb output =
        residual ? residual_conv1(block, x, inputs, options, sum) : block.conv1(x, inputs, options);
    x = output.features;
    if (!block.torgb) continue;
    if (image.defined()) image = options.resized(ops::upsample2d(image, resample_filter()), block.resolution);
    image = block.torgb->finish(output.rgb, image);
  }
  return image;
}

}  // namespace topgan::networks::stylegan2
