#include "job/options/hyperparameters.h"

namespace topgan::job {

training::Hyperparameters hyperparameters_of(const Settings& settings, int processes,
                                             const training::GpuRoom& gpu) {
  const Flags flags = settings.flags();
  training::Hyperparameters hparams{
      .architecture = settings.architecture,
      .seed = static_cast<uint64_t>(flags[kFlag.seed]),
      .batch = flags[kFlag.batch],
      .mbstd_group = flags[kFlag.mbstd_group],
      .g_learning_rate = flags[kFlag.g_learning_rate].value_or(flags[kFlag.learning_rate]),
      .d_learning_rate = flags[kFlag.d_learning_rate].value_or(flags[kFlag.learning_rate]),
      .beta2 = flags[kFlag.beta2],
      .g_reg_interval = flags[kFlag.g_reg_interval],
      .d_reg_interval = flags[kFlag.d_reg_interval],
      .frozen_d_layers = flags[kFlag.frozen_d_layers],
      .loss = flags[kFlag.loss],
      .r1_gamma = flags[kFlag.r1_gamma],
      .has_r2 = flags[kFlag.r2],
      .lecam_weight = flags[kFlag.lecam_weight],
      .pl_weight = flags[kFlag.pl_weight],
      .style_mixing_prob = flags[kFlag.style_mixing_prob],
      .topk = {.gamma = flags[kFlag.topk_gamma].value_or(1),
               .min_fraction = flags[kFlag.topk_min_fraction],
               .selection = flags[kFlag.topk_selection]},
      .is_vision_aided = flags[kFlag.vision_aided],
      .vision_interval = flags[kFlag.vision_interval],
      .vision_warmup_kimg = flags[kFlag.vision_warmup_kimg],
      .shares_fakes = flags[kFlag.shared_fakes],
      .ema_kimg = flags[kFlag.ema_kimg]};
  if (flags[kFlag.ema_rampup] > 0) hparams.ema_rampup = flags[kFlag.ema_rampup];
  hparams.learning_rate_decay = {flags[kFlag.learning_rate_decay], flags[kFlag.decay_kimg].value_or(1)};
  hparams.gamma_decay = {flags[kFlag.gamma_decay], hparams.learning_rate_decay.kimg};
  hparams.blur = {flags[kFlag.blur_sigma].value_or(0), flags[kFlag.blur_kimg].value_or(1)};
  if (flags[kFlag.augmentation] != AugmentationMode::kNone)
    hparams.augment = training::augment_preset(flags[kFlag.augment_pipeline]);
  if (flags[kFlag.augmentation] == AugmentationMode::kAda)
    hparams.ada = {
        .target = flags[kFlag.ada_target], .kimg = flags[kFlag.ada_kimg], .p_max = flags[kFlag.ada_max_p]};

  // A preset's batch is sized for its own number of GPUs; fewer make up for it in micro-batches.
  training::BatchSplit split = hparams.split(processes);
  const int64_t share = split.largest_share();
  split.batch_gpu = share;
  if (gpu.bytes > 0) {
    split.batch_gpu =
        training::GpuMemory(hparams, gpu_computation_of(flags, processes), gpu).images_that_fit();
  } else if (!settings.given.is_given(kFlag.batch) && flags[kFlag.data]) {
    split.batch_gpu = preset_of(flags, hparams.architecture.image, processes, settings.fine_tuning)
                          .get<int64_t>(kFlag.batch_gpu);
  }
  hparams.batch_gpu = std::min(flags[kFlag.batch_gpu].value_or(largest_micro_batch(split)), share);
  check_split(hparams.split(processes));
  return hparams;
}

training::GpuComputation gpu_computation_of(const Flags& flags, int processes) {
  return {networks::type_of_precision(precision(flags, /*on_gpu=*/true)), flags[kFlag.implementation],
          flags[kFlag.cuda_graphs] && flags[kFlag.implementation] == ops::Implementation::kFast, processes};
}

data::DataOptions data_options_of(const Flags& flags) {
  return {.path = flags[kFlag.data].value_or(""),
          .size = flags[kFlag.resolution],
          .channels = data::channels_of(flags),
          .is_alpha_data = data::is_alpha_data_of(flags),
          .cond = flags[kFlag.cond],
          .label_file = data::label_file_of(flags),
          .subset = flags[kFlag.subset],
          .seed = static_cast<uint64_t>(flags[kFlag.seed]),
          .mirror = flags[kFlag.mirror],
          .mirrory = flags[kFlag.mirrory],
          .zip_encoding = flags[kFlag.zip_encoding].value_or(""),
          .window = data::window_of(flags[kFlag.window]),
          .skip_bad = flags[kFlag.skip_bad],
          .cache_dir = flags[kFlag.cache_dir].value_or("")};
}

training::Schedule schedule_of(const Flags& flags) {
  return {.total_images = training::images_of(flags[kFlag.total_kimg]),
          .tick_images = training::images_of(flags[kFlag.tick_kimg]),
          .snapshot_ticks = flags[kFlag.snapshot_ticks],
          .grid_ticks = flags[kFlag.grid_ticks],
          .score_ticks = flags[kFlag.score_ticks].value_or(flags[kFlag.snapshot_ticks])};
}

training::LoopContext first_context(const Flags& flags) {
  training::LoopContext context(at::kCPU, flags[kFlag.fixed_p].value_or(flags[kFlag.ada_initial_p]));
  context.images_seen = context.tick_start_images = training::images_of(flags[kFlag.start_kimg]);
  context.topk_epoch_images = flags[kFlag.topk_epoch_kimg] * 1000;
  return context;
}

void amend_context(training::LoopContext& context, const Flags& before, const Flags& now) {
  const training::LoopContext first = first_context(now);
  context.topk_epoch_images = first.topk_epoch_images;
  if (!now[kFlag.vision_aided]) context.vision_updates = 0;  // Its optimiser's state is dropped.
  if (now[kFlag.start_kimg] != before[kFlag.start_kimg])
    context.images_seen = context.tick_start_images = first.images_seen;
  if (now[kFlag.ada_initial_p] != before[kFlag.ada_initial_p] ||
      now[kFlag.augmentation] != AugmentationMode::kAda)
    context.augment_p = first.augment_p;
}

}  // namespace topgan::job
