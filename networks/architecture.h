// The settings that decide which tensors a network has and what it computes with them.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <algorithm>
#include <cstdint>
#include <optional>

namespace topgan::networks {

enum class Topology : uint8_t { kOrig, kSkip, kResnet };

struct MappingSpec {
  int64_t layers = 8;
  std::optional<int64_t> embed_features;  // Of the label embedding; by default the output's width.
  std::optional<int64_t> layer_features;  // Of the hidden layers; by default the output's width.
  double lr_multiplier = 0.01;

  bool operator==(const MappingSpec&) const = default;
};

// The pyramid of convolution blocks between 4×4 and the image.
struct BlocksSpec {
  Topology topology = Topology::kSkip;
  int64_t channel_base = 32768;
  int64_t channel_max = 512;
  int64_t half_resolutions = 0;  // How many of the highest resolutions may run in half precision.
  std::optional<double> conv_clamp;

  int64_t channels(int64_t resolution) const { return std::min(channel_base / resolution, channel_max); }
  bool operator==(const BlocksSpec&) const = default;
};

struct ImageSpec {
  int64_t resolution = 0;  // A power of two, at least 4.
  int64_t channels = 3;
  int64_t label_dim = 0;  // 0 for an unconditional model.

  bool operator==(const ImageSpec&) const = default;
};

struct GeneratorSpec {
  int64_t z_dim = 512;
  int64_t w_dim = 512;
  MappingSpec mapping;
  BlocksSpec blocks;
  bool use_noise = true;
  double w_avg_beta = 0.995;

  bool operator==(const GeneratorSpec&) const = default;
};

struct DiscriminatorSpec {
  MappingSpec mapping;              // Of the labels.
  std::optional<int64_t> cmap_dim;  // Width of the mapped labels; by default that of the 4×4 block.
  BlocksSpec blocks = {.topology = Topology::kResnet};
  int64_t mbstd_channels = 1;

  bool operator==(const DiscriminatorSpec&) const = default;
};

struct Architecture {
  ImageSpec image;
  GeneratorSpec generator;
  DiscriminatorSpec discriminator;

  bool operator==(const Architecture&) const = default;
};

void to_json(nlohmann::json& json, const Architecture& architecture);
void from_json(const nlohmann::json& json, Architecture& architecture);

}  // namespace topgan::networks
