#include "training/augment/presets.h"

#include <algorithm>
#include <array>

namespace topgan::training {
namespace {

// Each name stands for a run of the six groups of transforms.
struct Preset {
  std::string_view name;
  int first_group, last_group;
};

constexpr auto kPresets = std::to_array<Preset>({{"blit", 0, 0},
                                                 {"geom", 1, 1},
                                                 {"color", 2, 2},
                                                 {"filter", 3, 3},
                                                 {"noise", 4, 4},
                                                 {"cutout", 5, 5},
                                                 {"bg", 0, 1},
                                                 {"bgc", 0, 2},
                                                 {"bgcf", 0, 3},
                                                 {"bgcfn", 0, 4},
                                                 {"bgcfnc", 0, 5}});

}  // namespace

std::optional<AugmentSpec> augment_preset(std::string_view name) {
  const auto* preset = std::ranges::find(kPresets, name, &Preset::name);
  if (preset == kPresets.end()) return std::nullopt;
  const auto has = [&](int group) {
    return preset->first_group <= group && group <= preset->last_group ? 1 : 0;
  };
  AugmentSpec spec;
  spec.xflip = spec.rotate90 = spec.xint = has(0);
  spec.scale = spec.rotate = spec.aniso = spec.xfrac = has(1);
  spec.brightness = spec.contrast = spec.lumaflip = spec.hue = spec.saturation = has(2);
  spec.imgfilter = has(3);
  spec.noise = has(4);
  spec.cutout = has(5);
  return spec;
}

std::vector<std::string_view> augment_preset_names() {
  std::vector<std::string_view> names(kPresets.size());
  std::ranges::transform(kPresets, names.begin(), &Preset::name);
  return names;
}

}  // namespace topgan::training
