// Everything that decides the updates, with nothing left to derive.
#pragma once

#include <optional>

#include "networks/architecture/architecture.h"
#include "training/augment/presets.h"
#include "training/batch_split.h"
#include "training/losses/adversarial_loss.h"
#include "training/losses/blur.h"
#include "training/losses/scheduled.h"
#include "training/losses/topk.h"

namespace topgan::training {

// The controller that steers the augmentation's strength by how sure D is of real images.
struct AdaSpec {
  double target = 0.6;
  int64_t interval = 4;  // Iterations between adjustments.
  double kimg = 500;     // How long the strength takes to move by 1.
  double p_max = 1;
};

struct Hyperparameters {
  networks::Architecture architecture;
  uint64_t seed = 0;

  int64_t batch = 0;        // Over all processes.
  int64_t batch_gpu = 0;    // The size of a micro-batch. A process's last may be smaller.
  int64_t mbstd_group = 4;  // It divides both.

  double g_learning_rate = 0.0025;
  double d_learning_rate = 0.0025;
  Decay learning_rate_decay;
  double beta2 = 0.99;
  int64_t g_reg_interval = 4;
  int64_t d_reg_interval = 16;
  int64_t frozen_d_layers = 0;

  AdversarialLoss loss = kLogisticLoss;
  double r1_gamma = 10;
  Decay gamma_decay;
  bool has_r2 = false;
  double lecam_weight = 0;
  double pl_weight = 2;
  double style_mixing_prob = 0.9;
  TopkSpec topk;
  bool is_vision_aided = false;
  int64_t vision_interval = 1;
  double vision_warmup_kimg = 0;
  bool shares_fakes = false;  // The discriminators learn from the fakes of G's step.

  double ema_kimg = 10;
  std::optional<double> ema_rampup;

  BlurSpec blur;
  std::optional<AugmentSpec> augment;
  std::optional<AdaSpec> ada;  // Without it, the strength stays where it starts.

  BatchSplit split(int processes) const { return {batch, processes, batch_gpu, mbstd_group}; }
};

}  // namespace topgan::training
