#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "job/options/train_flags.h"

namespace topgan::job {

// The settings that --cfg names.
struct Preset {
  std::string_view name;
  int64_t batch = 0;
  int64_t batch_gpu = 0;  // What fits the GPUs that it was written for.
  int64_t mbstd_group = 0;
  int64_t channel_base = 0;
  double learning_rate = 0;
  double r1_gamma = 0;
  double ema_kimg = 0;
  int64_t map_depth = 8;
  std::optional<double> ema_rampup;
  double kimg = 25000;
  bool is_cifar_tuned = false;   // No path length, no style mixing, and a discriminator without residuals.
  bool always_ramps_up = false;  // Its EMA, even when fine-tuning.
};

inline constexpr std::string_view kSmallDataPreset = "small-data";

std::vector<std::string_view> preset_names();

// The preset that the flags name. `auto` is worked out from the size and the batch. Only where --cfg names it
// does the batch follow the number of processes.
Preset choose_preset(const TrainFlags& flags, const ImageSpec& image, int processes);

// What a preset sets beyond those. Typed flags override them.
TrainFlags preset_flags(const TrainFlags& typed);

// The flags of the run that `train` makes without --data, and how many processes it uses.
TrainFlags demo_flags();
inline constexpr int kDemoProcesses = 2;

}  // namespace topgan::job
