#pragma once

#include "ops/random.h"
#include "training/trainer.h"

namespace topgan::testing {

// A tiny run in which everything happens within a few iterations: every regulariser, labels, every
// augmentation, the ADA controller and a k that falls.
inline training::Hyperparameters small_hyperparameters(int64_t batch, int64_t batch_gpu,
                                                       int64_t mbstd_group) {
  const networks::ConvolutionsSpec blocks{64, 8, 4, 256};
  training::Hyperparameters hparams{
      .architecture = {{8, 3, 3}, {8, 8, {2}, blocks}, {.mapping = {2}, .convolutions = blocks}},
      .seed = 7,
      .batch = batch,
      .batch_gpu = batch_gpu,
      .mbstd_group = mbstd_group,
      .g_reg_interval = 2,
      .d_reg_interval = 3,
      .lecam_weight = 0.3,
      .topk = {.gamma = 0.8},
      .ema_kimg = 0.05,
      .augment = training::augment_preset("bgcfnc"),
      .ada = training::AdaSpec{.target = 0.1, .interval = 2, .kimg = 0.2}};
  return hparams;
}

// Each regulariser joins its main step, and the learning rate and gamma fall in every iteration.
inline training::Hyperparameters made_relativistic(training::Hyperparameters hparams) {
  hparams.loss = training::kRelativisticLoss;
  hparams.has_r2 = true;
  hparams.g_reg_interval = hparams.d_reg_interval = 1;
  hparams.learning_rate_decay = hparams.gamma_decay = {.last = 0.1, .kimg = 0.05};
  return hparams;
}

// As --cfg=limited-data has it, for a run that is given a backbone.
inline training::Hyperparameters made_thrifty(training::Hyperparameters hparams) {
  hparams.shares_fakes = true;
  hparams.vision_interval = 2;
  hparams.vision_warmup_kimg = 0.05;
  return hparams;
}

// With a width that has to be padded, magnitudes that move fast, and a blur that ends in the third iteration.
inline training::Hyperparameters made_stylegan3(training::Hyperparameters hparams, bool is_r = true) {
  hparams.architecture.generator.convolutions.channel_max = 6;
  hparams.architecture.synthesis = networks::stylegan3::SynthesisSpec{.layers = 3,
                                                                      .critical_layers = 1,
                                                                      .margin = 2,
                                                                      .kernel = is_r ? 1 : 3,
                                                                      .radial_filters = is_r,
                                                                      .magnitude_ema_beta = 0.5};
  hparams.pl_weight = hparams.style_mixing_prob = 0;
  hparams.blur = {.sigma = 2, .kimg = 0.003 * static_cast<double>(hparams.batch)};
  return hparams;
}

inline data::LabelTable small_labels() { return {at::arange(10) % 3, 3}; }

// Augmentation starts half on, and top-k's epoch is one iteration.
inline training::LoopContext& prepare_context(training::Trainer& trainer,
                                              const training::Hyperparameters& hparams) {
  training::LoopContext& context = trainer.context();
  context.augment_p.fill_(0.5);
  context.topk_epoch_images = static_cast<double>(hparams.batch);
  return context;
}

// A process's share of made-up real images, which depend on the iteration.
inline data::RealBatch small_reals(const training::Hyperparameters& hparams,
                                   const launch::Communicator& communicator, int64_t iteration,
                                   at::Device device = at::kCPU) {
  const auto [first, count] =
      data::share_of(hparams.batch, hparams.mbstd_group, communicator.rank(), communicator.size());
  const ImageSpec& image = hparams.architecture.image;
  const at::Tensor values =
      ops::keyed_random(ops::Distribution::kUniform, 1, at::scalar_tensor(iteration, at::kLong), first,
                        {count, image.channels, image.size.height, image.size.width});
  return {(values * 256).to(device, at::kByte),
          small_labels().lookup(at::arange(first, first + count) % 10, at::kFloat).to(device)};
}

struct SmallRun {
  explicit SmallRun(const training::Hyperparameters& given, const networks::Compute& compute = {})
      : hparams(given), trainer(hparams, compute, alone, small_labels()) {}

  void iterate(int count) {
    while (count-- > 0) trainer.iterate(small_reals(hparams, alone, context.iteration));
  }

  training::Hyperparameters hparams;
  launch::SingleProcess alone;
  training::Trainer trainer;
  training::LoopContext& context = prepare_context(trainer, hparams);
};

}  // namespace topgan::testing
