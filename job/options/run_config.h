// The values of the flags of `train`. flag_table.cpp gives each field its flag, range, default and help.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/image_spec.h"
#include "ops/implementation.h"
#include "training/losses/adversarial.h"

namespace topgan::job {

enum class AugmentationMode : uint8_t { kAda, kFixed, kNone };
enum class ResumeMode : uint8_t { kContinue, kFineTune };

// An optional field has no default. Those that a preset fills in have a value in Settings::flags().
struct RunConfig {
  // Files.
  std::optional<std::string> data;
  std::string outdir;
  std::optional<std::string> cache_dir;
  std::optional<std::string> labels;
  std::optional<std::string> labels_encoding;
  std::optional<std::string> zip_encoding;
  bool skip_bad{};
  std::optional<std::string> detector;
  std::string dinov2;
  std::string resnet;

  // Data.
  std::optional<ImageSize> resolution;
  std::optional<int64_t> channels;
  std::optional<std::string> window;
  bool cond{};
  std::optional<std::string> label_column;
  std::optional<int64_t> subset;
  bool mirror{};
  bool mirrory{};

  // Training.
  std::optional<std::string> name;
  std::string preset;
  int64_t seed{};
  std::optional<int64_t> batch;
  std::optional<double> learning_rate;
  std::optional<double> g_learning_rate;
  std::optional<double> d_learning_rate;
  double beta2{};
  training::AdversarialLoss loss{};
  bool vision_aided{};
  std::optional<double> r1_gamma;
  int64_t d_reg_interval{};
  std::optional<double> pl_weight;
  int64_t g_reg_interval{};
  std::optional<double> style_mixing_prob;
  double lecam_weight{};
  std::optional<double> ema_kimg;
  double start_kimg{};
  std::optional<double> total_kimg;
  std::optional<double> topk_gamma;
  double topk_min_fraction{};
  std::optional<double> topk_epoch_kimg;
  training::TopkSelection topk_selection{};

  // Networks.
  std::optional<int64_t> channel_base;
  std::optional<int64_t> channel_max;
  std::optional<int64_t> mapping_layers;
  std::optional<int64_t> z_dim;
  std::optional<int64_t> w_dim;
  int64_t frozen_d_layers{};
  bool fp32{};

  // Augmentation.
  AugmentationMode augmentation{};
  std::string augment_pipeline;
  double ada_target{};
  std::optional<double> ada_kimg;
  double ada_initial_p{};
  double ada_max_p{};
  std::optional<double> fixed_p;

  // Starting.
  std::optional<std::string> resume;
  std::optional<ResumeMode> resume_mode;
  bool auto_resume{};
  std::optional<std::string> continued_folder;
  std::optional<std::string> config_file;
  bool dry_run{};
  bool download{};

  // Output.
  double tick_kimg{};
  int64_t snapshot_ticks{};
  std::optional<int64_t> grid_ticks;
  double save_minutes{};
  std::optional<int64_t> kept_snapshots;
  std::optional<std::string> metrics;
  std::optional<int64_t> score_ticks;

  // Hardware.
  std::optional<int64_t> gpus;
  std::string device;
  std::optional<std::string> backend;
  std::optional<int64_t> threads;
  std::optional<int64_t> batch_gpu;
  std::optional<double> max_hours;
  double timeout_seconds{};
  int64_t max_restarts{};

  // Computation.
  std::optional<int64_t> mbstd_group;
  std::optional<std::string> precision;
  ops::Implementation implementation{};
  bool cuda_graphs{};
  bool deterministic{};
  bool no_cudnn_benchmark{};
  bool allow_tf32{};
  bool nhwc{};
  int64_t loader_threads{};
};

}  // namespace topgan::job
