#include "job/options/hyperparameters.h"

#include "data/data_flags.h"
#include "job/options/batch_split.h"
#include "job/options/presets.h"
#include "networks/precision.h"

namespace topgan::job {
namespace {

// A trained discriminator overfits new data at once, so the augmentation must catch up sooner.
constexpr double kFineTuningAdaKimg = 100;

}  // namespace

training::Hyperparameters hyperparameters_of(const Settings& settings, int processes, const GpuRoom& gpu) {
  const TrainFlags flags = settings.flags();
  const RunConfig& config = *flags;
  const Preset preset = choose_preset(flags, settings.architecture.image, processes);
  training::Hyperparameters hparams{
      .architecture = settings.architecture,
      .seed = static_cast<uint64_t>(config.seed),
      .batch = config.batch.value(),
      .mbstd_group = config.mbstd_group.value(),
      .g_learning_rate = config.g_learning_rate.value_or(config.learning_rate.value()),
      .d_learning_rate = config.d_learning_rate.value_or(config.learning_rate.value()),
      .beta2 = config.beta2,
      .g_reg_interval = config.g_reg_interval,
      .d_reg_interval = config.d_reg_interval,
      .frozen_d_layers = config.frozen_d_layers,
      .loss = config.loss,
      .r1_gamma = config.r1_gamma.value(),
      .lecam_weight = config.lecam_weight,
      .topk = {.gamma = config.topk_gamma.value_or(1),
               .min_fraction = config.topk_min_fraction,
               .selection = config.topk_selection},
      .is_vision_aided = config.vision_aided,
      .ema_kimg = config.ema_kimg.value(),
      .ema_rampup = settings.fine_tuning && !preset.always_ramps_up ? std::nullopt : preset.ema_rampup};

  // A preset's batch is sized for its own number of GPUs; fewer make up for it in micro-batches.
  BatchSplit split = split_of(hparams, processes);
  const int64_t share = split.largest_share();
  split.batch_gpu = settings.given->batch.has_value() ? share : preset.batch_gpu;
  if (gpu.bytes > 0) split.batch_gpu = images_that_fit(hparams, gpu_computation_of(config, processes), gpu);
  hparams.batch_gpu = std::min(config.batch_gpu.value_or(largest_micro_batch(split)), share);
  check_split(split_of(hparams, processes));

  if (preset.is_cifar_tuned) hparams.pl_weight = hparams.style_mixing_prob = 0;
  hparams.pl_weight = config.pl_weight.value_or(hparams.pl_weight);
  hparams.style_mixing_prob = config.style_mixing_prob.value_or(hparams.style_mixing_prob);
  if (config.augmentation != AugmentationMode::kNone)
    hparams.augment = training::augment_preset(config.augment_pipeline);
  if (config.augmentation == AugmentationMode::kAda) {
    hparams.ada = {.target = config.ada_target, .p_max = config.ada_max_p};
    if (settings.fine_tuning) hparams.ada->kimg = kFineTuningAdaKimg;
    hparams.ada->kimg = config.ada_kimg.value_or(hparams.ada->kimg);
  }
  return hparams;
}

GpuComputation gpu_computation_of(const RunConfig& config, int processes) {
  return {networks::type_of_precision(precision(config, /*on_gpu=*/true)), config.implementation,
          config.cuda_graphs && config.implementation == ops::Implementation::kFast, processes};
}

data::DataOptions data_options_of(const RunConfig& config) {
  return {.path = config.data.value_or(""),
          .size = config.resolution,
          .channels = config.channels,
          .cond = config.cond,
          .label_file = {config.labels == data::kNoLabelFile ? "" : config.labels.value_or(""),
                         config.label_column.value_or(""), config.labels_encoding.value_or("")},
          .subset = config.subset,
          .seed = static_cast<uint64_t>(config.seed),
          .mirror = config.mirror,
          .mirrory = config.mirrory,
          .zip_encoding = config.zip_encoding.value_or(""),
          .window = data::window_of(config.window),
          .skip_bad = config.skip_bad,
          .cache_dir = config.cache_dir.value_or("")};
}

training::Schedule schedule_of(const RunConfig& config) {
  return {.total_images = training::images_of(config.total_kimg.value()),
          .tick_images = training::images_of(config.tick_kimg),
          .snapshot_ticks = config.snapshot_ticks,
          .grid_ticks = config.grid_ticks,
          .score_ticks = config.score_ticks.value_or(config.snapshot_ticks)};
}

training::LoopContext first_context(const RunConfig& config) {
  training::LoopContext context(at::kCPU, config.fixed_p.value_or(config.ada_initial_p));
  context.images_seen = context.tick_start_images = training::images_of(config.start_kimg);
  context.topk_epoch_images = config.topk_epoch_kimg.value() * 1000;
  return context;
}

void amend_context(training::LoopContext& context, const RunConfig& before, const RunConfig& now) {
  const training::LoopContext first = first_context(now);
  context.topk_epoch_images = first.topk_epoch_images;
  if (!now.vision_aided) context.vision_updates = 0;  // Its optimiser's state is dropped.
  if (now.start_kimg != before.start_kimg)
    context.images_seen = context.tick_start_images = first.images_seen;
  if (now.ada_initial_p != before.ada_initial_p || now.augmentation != AugmentationMode::kAda)
    context.augment_p = first.augment_p;
}

}  // namespace topgan::job
