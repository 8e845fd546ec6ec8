#include "job/options/presets.h"

#include <bit>
#include <cmath>

#include "job/options/train_flags.h"

namespace topgan::job {
namespace {

struct NamedPreset {
  std::string_view name, settings;
};

// Each preset lies over these. Its --batch-gpu is what fits the GPUs that it was written for.
constexpr auto kCommonSettings =
    "kimg=25000 cbase=32768 map-depth=8 lrate=0.002 gamma=10 ema-kimg=10 ema-rampup=0 pl-weight=2 mixing=0.9 "
    "ada-kimg=500";

// clang-format off
constexpr auto kPresets = std::to_array<NamedPreset>({
  {"auto",              "map-depth=2 ema-rampup=0.05"},
  {kLimitedDataPreset,  "map-depth=2 batch=8 pl-weight=0 mixing=0 shared-fakes=1 "
                        "vision-aided=1 vision-interval=4 vision-warmup=40"},
  {kSmallDataPreset,    "map-depth=2 batch=8 kimg=200 vision-aided=1 tick=1 metrics=kd_resnet_500,mem_pixels"},
  {"stylegan3-t",       "generator=stylegan3-t"},
  {"stylegan3-r",       "generator=stylegan3-r"},
  {"stylegan2",         "batch=32 batch-gpu=4 mbstd-group=4"},
  {"paper256",          "batch=64 batch-gpu=8 mbstd-group=8 lrate=0.0025 gamma=1 ema-kimg=20 cbase=16384"},
  {"paper512",          "batch=64 batch-gpu=8 mbstd-group=8 lrate=0.0025 gamma=0.5 ema-kimg=20"},
  {"paper1024",         "batch=32 batch-gpu=4 mbstd-group=4 gamma=2"},
  {"cifar",             "batch=64 batch-gpu=32 mbstd-group=32 lrate=0.0025 gamma=0.01 ema-kimg=500 cbase=16384 "
                        "ema-rampup=0.05 kimg=100000 map-depth=2 pl-weight=0 mixing=0 d-topology=orig"},
  {"cifarbaseline",     "batch=64 batch-gpu=32 mbstd-group=32 lrate=0.0025 gamma=0.01 ema-kimg=500 cbase=16384 "
                        "ema-rampup=0.05 kimg=100000"},
  {"11gb-gpu",          "batch=4 batch-gpu=4 mbstd-group=4"},
  {"11gb-gpu-complex",  "batch=4 batch-gpu=4 mbstd-group=4"},
  {"24gb-gpu",          "batch=8 batch-gpu=8 mbstd-group=8"},
  {"24gb-gpu-complex",  "batch=8 batch-gpu=8 mbstd-group=8"},
  {"24gb-2gpu-complex", "batch=16 batch-gpu=8 mbstd-group=8"},
  {"aydao",             "batch=16 batch-gpu=8 mbstd-group=8"},
  {"48gb-gpu",          "batch=16 batch-gpu=16 mbstd-group=16"},
  {"48gb-2gpu",         "batch=32 batch-gpu=16 mbstd-group=16"},
});
// clang-format on

// StyleGAN3's own recipe, which also serves when no --cfg is typed.
constexpr auto kStylegan3Settings = "batch=32 mbstd-group=4 map-depth=2 lrate=0.0025 ema-rampup=0.05";

// Under any preset, StyleGAN3 has neither path length nor style mixing.
constexpr auto kStylegan3Losses = "pl-weight=0 mixing=0 g-reg-interval=1";

// A trained discriminator overfits new data at once, so the augmentation must catch up sooner.
constexpr auto kFineTuningSettings = "ada-kimg=100 ema-rampup=0";

// Short runs need a small batch, a strong R1 penalty and a high learning rate.
constexpr auto kDemoSettings =
    "cbase=512 cmax=32 batch=16 gamma=3 lrate=0.008 topk=0.99 kimg=50 tick=2 metrics=fd_pixels "
    "metrics-snap=5";

Flags listed(std::string_view settings) {
  Flags flags = no_flags();
  for (const std::string& setting : split(settings, ' ')) {
    const size_t equals = setting.find('=');
    flags.set(setting.substr(0, equals), setting.substr(equals + 1));
  }
  return flags;
}

// The Python trainer's rule. Without --cfg the batch is 32, whose eight groups serve up to eight processes.
void apply_auto_rule(Flags& preset, const Flags& flags, const ImageSpec& image, int64_t processes) {
  const auto pixels = static_cast<double>(image.size.pixels());
  const auto batch_gpu =
      static_cast<int64_t>(std::bit_floor(std::clamp<uint64_t>(4096 / std::sqrt(pixels), 1, 32)));
  const auto whole = [](int64_t images, int64_t unit) { return std::max<int64_t>(images / unit, 1) * unit; };
  const std::optional<int64_t> given_group = flags.find<int64_t>(kFlag.mbstd_group);
  int64_t group = given_group.value_or(std::min<int64_t>(batch_gpu, 4));
  int64_t batch = whole(std::min<int64_t>(processes * batch_gpu, 64), processes * group);
  if (preset.is_given(kFlag.batch) || !flags.is_given(kFlag.preset)) {
    batch = preset.find<int64_t>(kFlag.batch).value_or(32);
    if (!flags.is_given(kFlag.batch)) batch = whole(batch, given_group.value_or(1));
    group = training::largest_divisor(batch, 4);
    // In groups of one, the discriminator can't see a collapse.
    while (batch > 1 && (group == 1 || batch % group != 0)) ++group;
  }
  preset.set_value(kFlag.batch, batch);
  preset.set_value(kFlag.batch_gpu, batch_gpu);
  preset.set_value(kFlag.mbstd_group, group);
  preset.set(kFlag.channel_base, pyramid_of(image.size).top >= 512 ? "32768" : "16384");
  preset.set_value(kFlag.learning_rate, image.size.longer_side() >= 1024 ? 0.002 : 0.0025);
  preset.set_value(kFlag.r1_gamma, 0.0002 * pixels / static_cast<double>(batch));
  preset.set_value(kFlag.ema_kimg, 10 * static_cast<double>(batch) / 32);
}

// Gamma is the authors' suggestion for a batch of 32, from 0.5 at 128 pixels to 32 at 1024.
void apply_stylegan3_rule(Flags& preset, const Flags& flags, const ImageSpec& image) {
  const auto batch = static_cast<double>(preset[kFlag.batch]);
  preset.set_value(kFlag.batch_gpu, std::clamp<int64_t>(1024 / image.size.longer_side(), 4, 32));
  preset.set_value(kFlag.r1_gamma, static_cast<double>(image.size.pixels()) / (1024 * batch));
  preset.set_value(kFlag.ema_kimg, 10 * batch / 32);
  if (!flags.is_given(kFlag.learning_rate)) preset.set_value(kFlag.d_learning_rate, 0.002);
  if (flags[kFlag.augmentation] == AugmentationMode::kFixed) preset.set_value(kFlag.fixed_p, 0.2);
}

// Measured in docs/small-data.md. Gamma grows with the picture as auto's does.
void adjust_for_few_pictures(Flags& preset) {
  preset.override_with(listed("ema-kimg=10 ema-rampup=0.05"));  // Also when fine-tuning.
  preset.set_value(kFlag.r1_gamma, 4 * preset[kFlag.r1_gamma]);
}

void apply_limited_data_rule(Flags& preset, const Flags& flags, bool fine_tunes) {
  adjust_for_few_pictures(preset);
  // An untrained generator collapses under the heads' full weight, and without heads it needs a stronger R1.
  if (fine_tunes) {
    preset.erase(kFlag.vision_warmup_kimg);
  } else if (!merged(preset, flags)[kFlag.vision_aided]) {
    preset.set_value(kFlag.r1_gamma, 5 * preset[kFlag.r1_gamma]);
  }
  // An equalised step changes a wide layer's output more, and wider ones have not been tried.
  if (flags[kFlag.channel_max].value_or(512) <= 128) preset.set_value(kFlag.learning_rate, 0.006);
}

void apply_small_data_rule(Flags& preset, const Flags& flags, const ImageSpec& image) {
  adjust_for_few_pictures(preset);
  if (image.size.longer_side() <= 64) preset.set_value(kFlag.learning_rate, 0.004);
  if (!flags.is_given(kFlag.snapshot_ticks)) preset.set(kFlag.score_ticks, "5");
}

}  // namespace

std::vector<std::string_view> preset_names() {
  std::vector<std::string_view> names;
  for (const NamedPreset& preset : kPresets) names.push_back(preset.name);
  return names;
}

Flags listed_settings(std::string_view preset) {
  return listed(std::ranges::find(kPresets, preset, &NamedPreset::name)->settings);
}

Flags preset_of(const Flags& flags, const ImageSpec& image, int processes, bool fine_tunes) {
  const std::string name = flags[kFlag.preset];
  const Flags named = listed_settings(name);
  const Flags demo = flags.is_given(kFlag.data) ? no_flags() : listed(kDemoSettings);
  Flags preset = merged(listed(kCommonSettings), named);
  const std::string generator = merged(named, flags)[kFlag.generator].value_or("");
  const bool is_stylegan3 = generator.starts_with("stylegan3");
  const bool has_its_recipe =
      named.is_given(kFlag.generator) || (is_stylegan3 && !flags.is_given(kFlag.preset));
  if (has_its_recipe) preset.override_with(listed(kStylegan3Settings));
  if (is_stylegan3) preset.override_with(listed(kStylegan3Losses));
  if (generator == "stylegan3-r" && !fine_tunes) preset.set(kFlag.blur_sigma, "10");
  if (fine_tunes) preset.override_with(listed(kFineTuningSettings));
  if (const auto batch = merged(demo, flags).value(kFlag.batch)) preset.set_value(kFlag.batch, *batch);

  if (preset.is_given(kFlag.mbstd_group)) {
    preset.set_value(kFlag.mbstd_group, std::min(preset[kFlag.mbstd_group], preset[kFlag.batch]));
  } else {
    apply_auto_rule(preset, flags, image, processes);
  }
  if (has_its_recipe) apply_stylegan3_rule(preset, merged(demo, flags), image);
  if (name == kLimitedDataPreset) apply_limited_data_rule(preset, flags, fine_tunes);
  if (name == kSmallDataPreset) apply_small_data_rule(preset, flags, image);
  preset.override_with(demo);
  // A short run must leave the discriminator time to see sharp pictures.
  if (const Flags all = merged(preset, flags); all.is_given(kFlag.blur_sigma)) {
    const double usual = 200 * static_cast<double>(all[kFlag.batch]) / 32;
    preset.set_value(kFlag.blur_kimg, std::clamp(all[kFlag.total_kimg] / 6, 0.001, usual));
  }
  return preset;
}

}  // namespace topgan::job
