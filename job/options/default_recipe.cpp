#include "job/options/default_recipe.h"

#include <cmath>

#include "networks/architecture/factory.h"
#include "networks/vision_aided/discriminator.h"

namespace topgan::job {
namespace {

// The recipe was measured on hundreds of pictures at 32 pixels (docs/small-data.md).
constexpr int64_t kMostPictures = 5000;
constexpr int64_t kLeastSide = 32;
constexpr int64_t kLargestSide = 255;

constexpr double kNightSeconds = 8 * 3600;

// The seconds of a kimg on two cores with AVX-512, fitted to docs/performance.md.
constexpr double kSecondsPerWeightUse = 0.8e-6;  // For each of G's pixels × channels².
constexpr double kSecondsPerPatch = 0.3;         // Of the vision-aided discriminator.

double seconds_per_kimg(const Flags& flags, const networks::Architecture& architecture) {
  double seconds = 0;
  for (const networks::FeatureMap& map :
       networks::make_generator(architecture, networks::shapes_only())->feature_maps())
    seconds += kSecondsPerWeightUse * map.values() * static_cast<double>(map.channels);
  if (!flags[kFlag.vision_aided]) return seconds;
  const int64_t patches = networks::vision_aided_patches(architecture.image.size);
  return seconds + (kSecondsPerPatch * static_cast<double>(patches * patches) /
                    static_cast<double>(flags[kFlag.vision_interval]));
}

// To two digits, and at least 1.
double rounded(double kimg) {
  const double unit = std::max(std::pow(10, std::floor(std::log10(kimg)) - 1), 1.0);
  return std::max(std::round(kimg / unit), 1.0) * unit;
}

}  // namespace

bool leaves_recipe_open(const Flags& typed) {
  return typed[kFlag.data] && !typed.is_given(kFlag.preset) &&
         !typed[kFlag.generator].value_or("").starts_with("stylegan3");
}

bool has_default_recipe(const Settings& settings) {
  return leaves_recipe_open(settings.given) && settings.architecture.synthesis.index() == 0;
}

void choose_recipe(Settings& settings, int64_t pictures, ImageSize size) {
  if (pictures <= kMostPictures && size.longer_side() >= kLeastSide && size.longer_side() <= kLargestSide)
    settings.derived.set(kFlag.preset, std::string(kLimitedDataPreset));
}

void go_without_heads(Settings& settings) {
  settings.derived.set_value(kFlag.vision_aided, false);
  if (settings.given.is_given(kFlag.r1_gamma)) return;
  const Flags preset =
      preset_of(settings.flags(), settings.architecture.image, /*processes=*/1, settings.fine_tuning);
  settings.derived.set_value(kFlag.r1_gamma, preset[kFlag.r1_gamma]);
}

Flags cpu_width(const Flags& flags, ImageSize size) {
  Flags width = no_flags();
  const int64_t base =
      flags[kFlag.channel_base].value_or(32 * std::clamp<int64_t>(pyramid_of(size).top, 32, 1024));
  width.set_value(kFlag.channel_base, base);
  width.set_value(kFlag.channel_max, std::clamp<int64_t>(base / 16, 64, 512));
  return width;
}

Flags cpu_length(const Flags& flags, const networks::Architecture& architecture) {
  constexpr double kTicks = 100;  // At the least.
  const double kimg =
      std::min(rounded(kNightSeconds / seconds_per_kimg(flags, architecture)), flags[kFlag.total_kimg]);
  Flags length = no_flags();
  length.set_value(kFlag.total_kimg, flags[kFlag.start_kimg] + kimg);
  length.set_value(kFlag.tick_kimg, std::min(kimg / kTicks, no_flags()[kFlag.tick_kimg]));
  if (!flags.is_given(kFlag.snapshot_ticks)) length.set(kFlag.score_ticks, "5");
  return length;
}

}  // namespace topgan::job
