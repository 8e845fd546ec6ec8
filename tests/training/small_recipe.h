#pragma once

#include "ops/random.h"
#include "training/trainer.h"

namespace topgan::testing {

// A tiny run in which everything happens within a few iterations: every regulariser, labels, every
// augmentation, the ADA controller and a k that falls.
inline training::Recipe small_recipe(int64_t batch, int64_t batch_gpu, int64_t mbstd_group) {
  const networks::BlocksSpec blocks{networks::Topology::kSkip, 64, 8, 4, 256};
  training::Recipe recipe{
      .architecture = {{8, 3, 3}, {8, 8, {2}, blocks}, {.mapping = {2}, .blocks = blocks}},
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
  recipe.architecture.discriminator.blocks.topology = networks::Topology::kResnet;
  return recipe;
}

inline training::LabelTable small_labels() { return {at::arange(10) % 3, 3}; }

inline training::LoopContext small_context(const training::Recipe& recipe, at::Device device = at::kCPU) {
  training::LoopContext context(device, 0.5);
  context.topk_epoch_images = static_cast<double>(recipe.batch);
  return context;
}

// A process's share of made-up real images, which depend on the iteration.
inline training::RealBatch small_reals(const training::Recipe& recipe,
                                       const launch::Communicator& communicator, int64_t iteration,
                                       at::Device device = at::kCPU) {
  const int64_t count = recipe.batch / communicator.size();
  const int64_t first = count * communicator.rank();
  const at::Tensor values = ops::keyed_random(
      ops::Distribution::kUniform, 1, at::scalar_tensor(iteration, at::kLong), first, {count, 3, 8, 8});
  return {(values * 256).to(device, at::kByte),
          small_labels().lookup(at::arange(first, first + count) % 10, at::kFloat).to(device)};
}

}  // namespace topgan::testing
