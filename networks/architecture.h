// The settings that decide which tensors a network has and what it computes with them.
//
// The defaults here are what a snapshot means by leaving a field out. So a new field's default must compute
// what was computed before it, and no default ever changes: better values for new runs belong in the presets.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/image_spec.h"

namespace topgan::networks {

enum class Topology : uint8_t { kOrig, kSkip, kResnet };

struct MappingSpec {
  int64_t layers = 8;
  std::optional<int64_t> embed_features;  // Of the label embedding; by default the output's width.
  std::optional<int64_t> layer_features;  // Of the hidden layers; by default the output's width.
  double lr_multiplier = 0.01;

  bool operator==(const MappingSpec&) const = default;
};

// The pyramid of convolution blocks between b4 and the image.
struct BlocksSpec {
  Topology topology = Topology::kSkip;
  int64_t channel_base = 32768;
  int64_t channel_max = 512;
  int64_t half_resolutions = 0;  // How many of the highest resolutions may run in half precision.
  std::optional<double> conv_clamp;

  int64_t channels(int64_t resolution) const { return std::min(channel_base / resolution, channel_max); }
  bool operator==(const BlocksSpec&) const = default;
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
  std::optional<int64_t> cmap_dim;  // Width of the mapped labels; by default that of b4.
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

// Of a network's tensors, by their names.
using TensorShapes = std::map<std::string, std::vector<int64_t>>;

// A field that the JSON lacks takes its default. Throws for a value that no network can have, and so for a
// missing resolution.
void to_json(nlohmann::json& json, const Architecture& architecture);
void from_json(const nlohmann::json& json, Architecture& architecture);

}  // namespace topgan::networks
