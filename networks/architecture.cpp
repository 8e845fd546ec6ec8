#include "networks/architecture.h"

#include <nlohmann/json.hpp>

#include <array>
#include <bit>

#include "base/text.h"

namespace topgan::networks {
namespace {

using nlohmann::json;

constexpr std::array<std::string_view, 3> kTopologyNames = {"orig", "skip", "resnet"};

template <class Spec, class Plain>
concept Is = std::same_as<std::remove_const_t<Spec>, Plain>;

// Each struct's fields are listed once, for writing and reading alike.
void for_fields(Is<MappingSpec> auto& spec, const auto& visit) {
  visit("layers", spec.layers);
  visit("embed_features", spec.embed_features);
  visit("layer_features", spec.layer_features);
  visit("lr_multiplier", spec.lr_multiplier);
}

void for_fields(Is<BlocksSpec> auto& spec, const auto& visit) {
  visit("topology", spec.topology);
  visit("channel_base", spec.channel_base);
  visit("channel_max", spec.channel_max);
  visit("half_resolutions", spec.half_resolutions);
  visit("conv_clamp", spec.conv_clamp);
}

void for_fields(Is<ImageSize> auto& size, const auto& visit) {
  visit("width", size.width);
  visit("height", size.height);
}

void for_fields(Is<ImageSpec> auto& spec, const auto& visit) {
  visit("resolution", spec.resolution);
  visit("channels", spec.channels);
  visit("label_dim", spec.label_dim);
  visit("base", spec.base);
}

void for_fields(Is<GeneratorSpec> auto& spec, const auto& visit) {
  visit("z_dim", spec.z_dim);
  visit("w_dim", spec.w_dim);
  visit("mapping", spec.mapping);
  visit("blocks", spec.blocks);
  visit("use_noise", spec.use_noise);
  visit("w_avg_beta", spec.w_avg_beta);
}

void for_fields(Is<DiscriminatorSpec> auto& spec, const auto& visit) {
  visit("mapping", spec.mapping);
  visit("cmap_dim", spec.cmap_dim);
  visit("blocks", spec.blocks);
  visit("mbstd_channels", spec.mbstd_channels);
}

void for_fields(Is<Architecture> auto& spec, const auto& visit) {
  visit("image", spec.image);
  visit("generator", spec.generator);
  visit("discriminator", spec.discriminator);
}

template <class T>
json written(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (std::is_same_v<T, Topology>) {
    return kTopologyNames.at(static_cast<size_t>(value));
  } else if constexpr (requires { value.has_value(); }) {
    return value ? json(*value) : json();
  } else {
    json object;
    for_fields(value, [&](const char* name, const auto& field) { object[name] = written(field); });
    return object;
  }
}

template <class T>
void read(const json& source, T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    source.get_to(value);
  } else if constexpr (std::is_same_v<T, Topology>) {
    const auto name = std::ranges::find(kTopologyNames, source.get<std::string>());
    if (name == kTopologyNames.end()) throw std::invalid_argument("unknown topology " + source.dump());
    value = static_cast<Topology>(name - kTopologyNames.begin());
  } else if constexpr (requires { value.has_value(); }) {
    value = source.is_null() ? T() : T(source.get<typename T::value_type>());
  } else {
    if (!source.is_object()) throw std::invalid_argument("a group of settings is no JSON object");
    for_fields(value, [&](const char* name, auto& field) {
      if (source.contains(name)) read(source.at(name), field);
    });
  }
}

// Far beyond any real network, but such that building one can't divide by zero or ask for a negative size.
void check_ranges(const Architecture& architecture) {
  const auto check = [](const char* name, int64_t value, int64_t low, int64_t high = 1 << 20) {
    if (value < low || value > high) throw std::invalid_argument(fmt::format("{} is {}", name, value));
  };
  const auto& [image, generator, discriminator] = architecture;
  check("the resolution", image.resolution, 4,
        std::has_single_bit(static_cast<uint64_t>(image.resolution)) ? 1 << 20 : 0);
  check("the smallest block's width", image.base.width, kMinBaseSide, kMaxBaseCells);
  check("the smallest block's height", image.base.height, kMinBaseSide, kMaxBaseCells / image.base.width);
  check("the number of image channels", image.channels, 1);
  check("label_dim", image.label_dim, 0);
  check("z_dim", generator.z_dim, 1);
  check("w_dim", generator.w_dim, 1);
  check("cmap_dim", discriminator.cmap_dim.value_or(1), 1);
  check("mbstd_channels", discriminator.mbstd_channels, 0);
  for (const MappingSpec& mapping : {generator.mapping, discriminator.mapping}) {
    check("a mapping's depth", mapping.layers, 0, 1000);
    for (const auto& width : {mapping.embed_features, mapping.layer_features})
      check("a mapping's width", width.value_or(1), 1);
  }
  for (const BlocksSpec& blocks : {generator.blocks, discriminator.blocks}) {
    for (const int64_t resolution : {int64_t{4}, image.resolution})
      check("a block's width", blocks.channels(resolution), 1);
  }
}

}  // namespace

void to_json(nlohmann::json& json, const Architecture& architecture) {
  json = written(architecture);
  // Without it, the JSON is that of format version 1.
  if (architecture.image.base == ImageSpec().base) json["image"].erase("base");
}

void from_json(const nlohmann::json& json, Architecture& architecture) {
  architecture = {};
  read(json, architecture);
  check_ranges(architecture);
}

}  // namespace topgan::networks
