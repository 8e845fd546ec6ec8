#include "job/options/presets.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "job/options/batch_split.h"

namespace topgan::job {
namespace {

// clang-format off
constexpr auto kPresets = std::to_array<Preset>({
  // name             batch, per GPU, group, cbase, lrate, gamma, EMA, depth, ramp-up, kimg
  {"stylegan2",         32,  4,  4, 32768, 0.002,  10,   10},
  {"paper256",          64,  8,  8, 16384, 0.0025, 1,    20},
  {"paper512",          64,  8,  8, 32768, 0.0025, 0.5,  20},
  {"paper1024",         32,  4,  4, 32768, 0.002,  2,    10},
  {"cifar",             64, 32, 32, 16384, 0.0025, 0.01, 500, 2, 0.05, 100000, true},
  {"cifarbaseline",     64, 32, 32, 16384, 0.0025, 0.01, 500, 8, 0.05, 100000},
  {"11gb-gpu",           4,  4,  4, 32768, 0.002,  10,   10},
  {"11gb-gpu-complex",   4,  4,  4, 32768, 0.002,  10,   10},
  {"24gb-gpu",           8,  8,  8, 32768, 0.002,  10,   10},
  {"24gb-gpu-complex",   8,  8,  8, 32768, 0.002,  10,   10},
  {"24gb-2gpu-complex", 16,  8,  8, 32768, 0.002,  10,   10},
  {"aydao",             16,  8,  8, 32768, 0.002,  10,   10},
  {"48gb-gpu",          16, 16, 16, 32768, 0.002,  10,   10},
  {"48gb-2gpu",         32, 16, 16, 32768, 0.002,  10,   10},
});
// clang-format on

Preset auto_preset(const RunConfig& config, const ImageSpec& image, int64_t processes) {
  const auto pixels = static_cast<double>(image.size().pixels());
  const auto batch_gpu =
      static_cast<int64_t>(std::bit_floor(std::clamp<uint64_t>(4096 / std::sqrt(pixels), 1, 32)));
  int64_t group = config.mbstd_group.value_or(std::min<int64_t>(batch_gpu, 4));
  int64_t batch = std::max<int64_t>(std::min<int64_t>(processes * batch_gpu, 64) / (processes * group), 1) *
                  processes * group;
  if (const auto given = config.batch) {
    batch = *given;
    group = largest_divisor(batch, 4);
  }
  return {.name = "auto",
          .batch = batch,
          .batch_gpu = batch_gpu,
          .mbstd_group = group,
          .channel_base = image.resolution >= 512 ? 32768 : 16384,
          .learning_rate = image.size().longer_side() >= 1024 ? 0.002 : 0.0025,
          .r1_gamma = 0.0002 * pixels / static_cast<double>(batch),
          .ema_kimg = 10 * static_cast<double>(batch) / 32,
          .map_depth = 2,
          .ema_rampup = 0.05};
}

// Eight groups of four serve up to eight processes.
Preset default_preset(RunConfig config, const ImageSpec& image) {
  constexpr int64_t kBatch = 32;
  const int64_t group = config.mbstd_group.value_or(1);
  config.batch = config.batch.value_or(std::max<int64_t>(kBatch / group, 1) * group);
  return auto_preset(config, image, 1);
}

// Measured at 32 pixels, in docs/small-data.md. Gamma grows with the picture as auto's does.
Preset small_data_preset(RunConfig config, const ImageSpec& image) {
  constexpr int64_t kLargestSideAtHighRate = 64;
  config.batch = config.batch.value_or(8);
  Preset preset = auto_preset(config, image, 1);
  preset.name = kSmallDataPreset;
  if (image.size().longer_side() <= kLargestSideAtHighRate) preset.learning_rate = 0.004;
  preset.r1_gamma *= 4;
  preset.ema_kimg = 10;
  preset.always_ramps_up = true;
  preset.kimg = 200;
  return preset;
}

}  // namespace

std::vector<std::string_view> preset_names() {
  std::vector<std::string_view> names = {"auto", kSmallDataPreset};
  for (const Preset& preset : kPresets) names.push_back(preset.name);
  return names;
}

Preset choose_preset(const TrainFlags& flags, const ImageSpec& image, int processes) {
  const RunConfig& config = *flags;
  if (!flags.is_given(&RunConfig::preset)) return default_preset(config, image);
  if (config.preset == kSmallDataPreset) return small_data_preset(config, image);
  const auto found = std::ranges::find(kPresets, config.preset, &Preset::name);
  if (found == kPresets.end()) return auto_preset(config, image, processes);
  Preset preset = *found;
  preset.batch = config.batch.value_or(preset.batch);
  preset.mbstd_group = std::min(preset.mbstd_group, preset.batch);
  return preset;
}

TrainFlags preset_flags(const TrainFlags& typed) {
  TrainFlags flags;
  if (typed->preset != kSmallDataPreset) return flags;
  flags.set(&RunConfig::vision_aided, true);
  flags.set(&RunConfig::tick_kimg, 1.0);
  flags.set(&RunConfig::metrics, "kd_resnet_500,mem_pixels");
  if (!typed.is_given(&RunConfig::snapshot_ticks)) flags.set(&RunConfig::score_ticks, int64_t{5});
  return flags;
}

// Short runs need a small batch, a strong R1 penalty and a high learning rate.
TrainFlags demo_flags() {
  TrainFlags flags;
  flags.set(&RunConfig::channel_base, int64_t{512});
  flags.set(&RunConfig::channel_max, int64_t{32});
  flags.set(&RunConfig::batch, int64_t{16});
  flags.set(&RunConfig::r1_gamma, 3.0);
  flags.set(&RunConfig::learning_rate, 0.008);
  flags.set(&RunConfig::topk_gamma, 0.99);
  flags.set(&RunConfig::total_kimg, 50.0);
  flags.set(&RunConfig::tick_kimg, 2.0);
  flags.set(&RunConfig::metrics, "fd_pixels");
  flags.set(&RunConfig::score_ticks, int64_t{5});
  return flags;
}

}  // namespace topgan::job
