#include "networks/pretrained/resnet.h"

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include <array>
#include <span>

#include "base/errors.h"
#include "networks/pretrained/resize.h"
#include "ops/bias_act.h"
#include "ops/conv2d.h"
#include "ops/threads.h"

namespace topgan::networks {
namespace {

constexpr int64_t kMostEnlargement = 3;
constexpr int64_t kLargestResNetInput = 1024;
constexpr double kBatchNormEpsilon = 1e-5;
constexpr ops::Activation kRelu{ops::Nonlinearity::kRelu};

struct Design {
  std::string_view name;
  std::array<int, 4> blocks;  // Of each stage.
  bool has_bottlenecks;
};

constexpr auto kDesigns = std::to_array<Design>(
    {{"resnet18", {2, 2, 2, 2}, false}, {"resnet34", {3, 4, 6, 3}, false}, {"resnet50", {3, 4, 6, 3}, true}});

const Design& design_of(const nlohmann::json& config) {
  const auto* design =
      std::ranges::find(kDesigns, config.at("architecture").get<std::string>(), &Design::name);
  if (design != kDesigns.end()) return *design;
  throw UserError("its {} describes {}, and not resnet18, resnet34 or resnet50.", kConfigFile,
                  config.at("architecture").dump());
}

// A GPU takes the whole batch.
at::Tensor in_pieces(const at::Tensor& batch, int64_t size,
                     const std::function<at::Tensor(const at::Tensor&)>& layers) {
  if (!batch.is_cpu()) return layers(batch);
  std::vector<at::Tensor> pieces = batch.split(size);
  for (at::Tensor& piece : pieces) piece = layers(piece);
  return at::cat(pieces);
}

}  // namespace

class ResNet::Reader {
 public:
  Reader(const std::filesystem::path& file, at::Device device)
      : file_(io::read_safetensors(file)), device_(device) {}

  Convolution convolution(const std::string& name, const std::string& norm, const std::vector<int64_t>& shape,
                          int64_t stride) const {
    const at::Tensor weight = read_weight(file_, name + ".weight", shape, device_);
    const auto term = [&](const char* part) {
      return read_weight(file_, norm + part, {weight.size(0)}, device_);
    };
    const at::Tensor scale = term(".weight") * (term(".running_var") + kBatchNormEpsilon).rsqrt();
    return {(weight * scale.view({-1, 1, 1, 1})).contiguous(at::MemoryFormat::ChannelsLast),
            term(".bias") - term(".running_mean") * scale, stride};
  }

  // The first 3×3 layer takes the stride.
  Block block(const std::string& prefix, const Design& design, int64_t inputs, int64_t stride) const {
    Block block;
    int64_t channels = inputs;
    int64_t pending_stride = stride;
    for (const int64_t size : design.has_bottlenecks ? std::vector{1, 3, 1} : std::vector{3, 3}) {
      const size_t number = block.branch.size() + 1;
      block.branch.push_back(
          convolution(fmt::format("{}conv{}", prefix, number), fmt::format("{}bn{}", prefix, number),
                      {kAnySize, channels, size, size}, size == 3 ? std::exchange(pending_stride, 1) : 1));
      channels = block.branch.back().weight.size(0);
    }
    if (stride > 1 || channels != inputs)
      block.shortcut =
          convolution(prefix + "downsample.0", prefix + "downsample.1", {channels, inputs, 1, 1}, stride);
    return block;
  }

 private:
  io::ArrayFile file_;
  at::Device device_;
};

const ModelFamily& ResNet::family() {
  static const ModelFamily family{"ResNet", "resnet", "timm/resnet18.a1_in1k", {kConfigFile, kWeightsFile}};
  return family;
}

ResNet::ResNet(const std::filesystem::path& folder, at::Device device) : folder_(folder) {
  family().open(folder, [&] {
    const nlohmann::json config = read_model_settings(folder / kConfigFile);
    const Design& design = design_of(config);
    const nlohmann::json& input = config.at("pretrained_cfg");
    input_side_ = input.at("input_size").at(1);
    if (input_side_ < 1 || input_side_ > kLargestResNetInput)
      throw UserError("its input must have from 1 to {} pixels a side.", kLargestResNetInput);
    const auto in_levels = [&](const char* name) {
      return at::tensor(input.at(name).get<std::array<float, 3>>()).view({3, 1, 1}).to(device) * 255;
    };
    mean_ = in_levels("mean");
    deviation_ = in_levels("std");

    const Reader read(folder / kWeightsFile, device);
    stem_ = read.convolution("conv1", "bn1", {kAnySize, 3, 7, 7}, 2);
    early_blocks_ = design.blocks[0] + design.blocks[1];
    int64_t channels = stem_.weight.size(0);
    for (size_t stage = 0; stage < design.blocks.size(); ++stage) {
      for (int i = 0; i < design.blocks.at(stage); ++i) {
        blocks_.push_back(read.block(fmt::format("layer{}.{}.", stage + 1, i), design, channels,
                                     stage > 0 && i == 0 ? 2 : 1));
        channels = blocks_.back().branch.back().weight.size(0);
      }
    }
  });
}

at::Tensor ResNet::Convolution::without_bias(const at::Tensor& x) const {
  const int64_t padding = weight.size(2) / 2;
  // The project's own 1×1 kernel has no stride.
  if (padding == 0) return ops::conv2d(x.slice(2, 0, {}, stride).slice(3, 0, {}, stride), weight, {});
  return ops::conv2d(x, weight, {.stride = stride, .padding = {padding, padding}});
}

at::Tensor ResNet::Block::operator()(const at::Tensor& input) const {
  at::Tensor x = input;
  for (const Convolution& layer : std::span(branch).first(branch.size() - 1))
    x = ops::bias_act(layer.without_bias(x), {layer.bias}, kRelu);
  const Convolution& last = branch.back();
  return ops::bias_act(last.without_bias(x), {.bias = shortcut ? last.bias + shortcut->bias : last.bias,
                                              .addend = shortcut ? shortcut->without_bias(input) : input})
      .relu_();
}

// The bias and the ReLU commute with the pooling, which leaves a quarter of the values.
at::Tensor ResNet::stem(const at::Tensor& levels) const {
  // Along whole rows, since three colours would leave the vectors almost empty.
  const auto row_of = [&](const at::Tensor& colours) {
    return colours.expand({1, 3, 1, levels.size(3)}).contiguous(at::MemoryFormat::ChannelsLast);
  };
  const at::Tensor normalised = (levels.clamp(0, 255) - row_of(mean_)).div_(row_of(deviation_));
  return ops::bias_act(at::max_pool2d(stem_.without_bias(normalised), 3, 2, 1), {stem_.bias}, kRelu);
}

// The early layers' features fit a CPU's cache for a few pictures. The late layers' weights need many.
at::Tensor ResNet::features(const at::Tensor& pixels) const {
  const BicubicResize resize(
      pixels, std::min(kMostEnlargement * std::max(pixels.size(2), pixels.size(3)), input_side_));
  const auto through = [](std::span<const Block> blocks, at::Tensor x) {
    for (const Block& block : blocks) x = block(x);
    return x;
  };
  const auto early_layers = [&](const at::Tensor& few) {
    return through(std::span(blocks_).first(early_blocks_),
                   in_pieces(few, 1, [&](const at::Tensor& one) { return stem(resize(one)); }));
  };
  return ops::map_shares(pixels.size(0), pixels.device(), [&](int64_t begin, int64_t end) {
    const at::Tensor halfway = in_pieces(pixels.slice(0, begin, end), 4, early_layers);
    return through(std::span(blocks_).subspan(early_blocks_), halfway).mean({2, 3});
  });
}

}  // namespace topgan::networks
