#include "networks/generator.h"

#include <bit>

#include "base/random.h"
#include "base/text.h"
#include "networks/style_layers.h"

namespace topgan::networks {
namespace {

int64_t log2(int64_t power_of_two) { return std::countr_zero(static_cast<uint64_t>(power_of_two)); }

struct Block {
  at::ScalarType type;
  std::optional<StyleLayer> conv0;  // The 4×4 block has none.
  StyleLayer conv1;
  std::optional<Conv> skip;
  std::optional<ToRgb> torgb;
};

Block make_block(Parameters& parameters, const Architecture& architecture, int64_t resolution) {
  const GeneratorSpec& spec = architecture.generator;
  const std::string name = concat("synthesis.b", resolution);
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
  Block block{type,
              std::move(conv0),
              {parameters,
               name + ".conv1",
               spec,
               {outputs, outputs, resolution, row, 1, residual ? kSqrtHalf : 1, type}}};
  if (residual) {
    block.skip.emplace(parameters, name + ".skip",
                       ConvSpec{.inputs = inputs,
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

}  // namespace

struct Generator::Layers {
  Layers(Parameters& parameters, const Architecture& architecture)
      : mapping(parameters, architecture.generator.mapping, architecture.generator.z_dim,
                architecture.image.label_dim, architecture.generator.w_dim),
        start(parameters.add(
            "synthesis.b4.const",
            parameters.normal("synthesis.b4.const", {architecture.generator.blocks.channels(4), 4, 4}))) {
    for (int64_t resolution = 4; resolution <= architecture.image.resolution; resolution *= 2) {
      blocks.push_back(make_block(parameters, architecture, resolution));
    }
  }

  Mapping mapping;
  at::Tensor start;
  std::vector<Block> blocks;
};

Generator::Generator(const Architecture& architecture, const Compute& compute, uint64_t seed)
    : architecture_(architecture),
      parameters_(compute, random_key(seed, "generator")),
      w_avg_(parameters_.add("mapping.w_avg", at::zeros({architecture.generator.w_dim}),
                             Parameters::Role::kFixed)),
      layers_(std::make_unique<Layers>(parameters_, architecture)) {
  parameters_.pack();
}

Generator::Generator(Generator&&) noexcept = default;
Generator::~Generator() = default;

int64_t Generator::num_ws() const { return 2 * log2(architecture_.image.resolution) - 2; }

at::Tensor Generator::map(const at::Tensor& z, const at::Tensor& labels) const {
  return layers_->mapping(z, labels);
}

at::Tensor Generator::broadcast(const at::Tensor& w, double psi, std::optional<int64_t> cutoff) const {
  const auto repeated = [](const at::Tensor& row, int64_t count) {
    return row.unsqueeze(1).expand({-1, count, -1});
  };
  const int64_t truncated = psi == 1 ? 0 : std::clamp<int64_t>(cutoff.value_or(num_ws()), 0, num_ws());
  return at::cat({repeated(at::lerp(w_avg_, w, psi), truncated), repeated(w, num_ws() - truncated)}, 1);
}

at::Tensor Generator::synthesize(const at::Tensor& ws, const NoiseSource& noise, const Refit& refit) const {
  const int64_t w_dim = architecture_.generator.w_dim;
  TORCH_CHECK(ws.dim() == 3 && ws.size(1) == num_ws() && ws.size(2) == w_dim, "ws must be [N, ", num_ws(),
              ", ", w_dim, "], not ", ws.sizes());
  const std::vector<at::Tensor> rows = (ws / std::sqrt(static_cast<double>(w_dim))).unbind(1);
  const std::vector<Block>& blocks = layers_->blocks;
  const bool residual = architecture_.generator.blocks.topology == Topology::kResnet;

  int64_t resolution = 4;
  const auto fitted = [&](const at::Tensor& x) { return refit ? refit(x, resolution) : x; };

  // `styled` always carries the styles of `modulation`, which belongs to the next layer to run.
  ops::Modulation modulation = blocks[0].conv1.modulation(rows);
  at::Tensor styled =
      ops::scale_channels(fitted(layers_->start.expand({ws.size(0), -1, -1, -1})), modulation.styles());
  at::Tensor unstyled;  // Only residual blocks need the features as they are.
  at::Tensor image;
  for (auto block = blocks.begin(); block != blocks.end(); ++block, resolution *= 2) {
    if (block->conv0) {
      const ops::Modulation own = std::exchange(modulation, block->conv1.modulation(rows));
      styled = (*block->conv0)(styled, own, noise, refit, {modulation.styles()})[0];
    }

    const ops::Modulation own = modulation;
    std::vector<at::Tensor> next_styles;  // Of the next block, then of this block's image.
    if (std::next(block) != blocks.end()) {
      modulation = std::next(block)->conv0->modulation(rows);
      next_styles.push_back(modulation.styles());
    }
    if (block->torgb) next_styles.push_back(block->torgb->styles(rows));

    std::vector<at::Tensor> outputs;
    if (residual) {
      const at::Tensor branch = block->conv1(styled, own, noise, refit, {})[0];
      unstyled = block->skip ? fitted((*block->skip)(unstyled.to(block->type))) + branch : branch;
      outputs = ops::bias_act_scaled(unstyled, {}, {}, next_styles);
    } else {
      outputs = block->conv1(styled, own, noise, refit, next_styles);
    }
    styled = outputs.front();

    if (block->torgb) {
      const at::Tensor detail = (*block->torgb)(outputs.back());
      image = image.defined() ? fitted(ops::upsample2d(image, resample_filter())) + detail : detail;
    }
  }
  return image;
}

}  // namespace topgan::networks
