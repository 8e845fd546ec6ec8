#include "training/options/recipe_of.h"

#include "training/options/batch_split.h"
#include "training/options/presets.h"
#include "training/options/schedule.h"

namespace topgan::training {
namespace {

// A trained discriminator overfits new data at once, so the augmentation must catch up sooner.
constexpr double kFineTuningAdaKimg = 100;

double initial_strength(const Flags& flags) {
  return flags.find<double>("p").value_or(flags.get<double>("initstrength"));
}

}  // namespace

Recipe recipe_of(const Settings& settings, int processes) {
  const Flags flags = settings.flags();
  const Preset preset = choose_preset(flags, settings.architecture.image.resolution, processes);
  Recipe recipe{.architecture = settings.architecture,
                .seed = static_cast<uint64_t>(flags.get<int64_t>("seed")),
                .batch = flags.get<int64_t>("batch"),
                .mbstd_group = flags.get<int64_t>("mbstd-group"),
                .learning_rate = flags.get<double>("lrate"),
                .frozen_d_layers = flags.get<int64_t>("freezed"),
                .r1_gamma = flags.get<double>("gamma"),
                .lecam_weight = flags.get<double>("lecam"),
                .topk = {.gamma = flags.find<double>("topk").value_or(1),
                         .min_fraction = flags.get<double>("topk-min")},
                .ema_kimg = flags.get<double>("ema-kimg"),
                .ema_rampup = settings.fine_tuning ? std::nullopt : preset.ema_rampup};

  // A preset's batch is sized for its own number of GPUs; fewer make up for it in rounds.
  const int64_t share = recipe.batch / processes;
  const int64_t fitting = settings.given.is_given("batch") ? share : preset.batch_gpu;
  recipe.batch_gpu =
      flags.find<int64_t>("batch-gpu").value_or(largest_round(share, recipe.mbstd_group, fitting));
  check_split(split_of(recipe, processes));

  if (preset.is_cifar_tuned) recipe.pl_weight = recipe.style_mixing_prob = 0;
  const auto aug = flags.get<std::string>("aug");
  if (aug != "noaug") recipe.augment = augment_preset(flags.get<std::string>("augpipe"));
  if (aug == "ada") {
    recipe.ada = {.target = flags.get<double>("target"), .p_max = flags.get<double>("p-max")};
    if (settings.fine_tuning) recipe.ada->kimg = kFineTuningAdaKimg;
  }
  return recipe;
}

DataOptions data_options_of(const Flags& flags) {
  return {.path = flags.find<std::string>("data").value_or(""),
          .resolution = flags.find<int64_t>("resolution"),
          .cond = flags.get<bool>("cond"),
          .subset = flags.find<int64_t>("subset"),
          .seed = static_cast<uint64_t>(flags.get<int64_t>("seed")),
          .mirror = flags.get<bool>("mirror"),
          .mirrory = flags.get<bool>("mirrory"),
          .skip_bad = flags.get<bool>("skip-bad"),
          .cache_dir = flags.find<std::string>("cache-dir").value_or("")};
}

LoopContext first_context(const Flags& flags) {
  LoopContext context(at::kCPU, initial_strength(flags));
  context.images_seen = context.tick_start_images = images_of(flags.get<double>("nkimg"));
  context.topk_epoch_images = flags.get<double>("topk-epoch-kimg") * 1000;
  return context;
}

void amend_context(LoopContext& context, const Flags& before, const Flags& now) {
  const LoopContext first = first_context(now);
  const auto changed = [&](const char* name) { return before.value(name) != now.value(name); };
  context.topk_epoch_images = first.topk_epoch_images;
  if (changed("nkimg")) context.images_seen = context.tick_start_images = first.images_seen;
  if (changed("initstrength") || now.get<std::string>("aug") != "ada") context.augment_p = first.augment_p;
}

}  // namespace topgan::training
