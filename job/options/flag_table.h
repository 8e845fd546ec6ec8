// The settings of `train`. One row gives a setting's key, type, role, flag, range, help and default.
// `flags[kFlag.batch]` reads its value.
#pragma once

#include "base/flags.h"
#include "data/data_flags.h"
#include "job/options/presets.h"
#include "launch/placement_flags.h"
#include "metrics/extractor.h"
#include "networks/precision.h"
#include "ops/implementation.h"
#include "training/hyperparameters.h"

namespace topgan::job {

enum class Role : uint8_t {
  kFiles,      // Where the data and the runs are.
  kJob,        // What is trained. Runs that agree on these and on their data are the same job.
  kLength,     // How long.
  kStart,      // How this command starts. Never inherited.
  kLogging,    // What is written, and how often.
  kExecution,  // How it is computed.
  kPlacement,  // Where it runs this time. Never inherited.
};

enum class AugmentationMode : uint8_t { kAda, kFixed, kNone };

struct FlagName {
  std::string name;

  operator std::string_view() const { return name; }  // NOLINT(google-explicit-constructor)
};

// For a setting that has a default, or that the preset fills in.
template <class T>
struct Key : FlagName {
  T read(const Flags& flags) const { return flags.get<T>(name); }
};

template <class T>
struct MaybeKey : FlagName {
  std::optional<T> read(const Flags& flags) const {
    if constexpr (std::is_same_v<T, ImageSize>) {
      return flags.find_size(name);
    } else {
      return flags.find<T>(name);
    }
  }
};

// For a flag whose words stand for values of any type.
template <class T>
struct ChoiceKey : FlagName {
  std::map<std::string, T> meanings;

  T read(const Flags& flags) const { return meanings.at(flags.get<std::string>(name)); }
};

class FlagTable {
  using String = std::string;
  using Choice = Flag::Choice;
  using Integer = Flag::Integer;
  using Path = Flag::Path;
  using Real = Flag::Real;
  using Text = Flag::Text;
  using Section = std::pair<Role, const char*>;  // With its heading in the help.

  static constexpr Section kFiles{Role::kFiles, "File"}, kData{Role::kJob, "Data"},
      kTraining{Role::kJob, "Training"}, kNetwork{Role::kJob, "Network"},
      kAugmentation{Role::kJob, "Augmentation"}, kLength{Role::kLength, "Training"},
      kStarting{Role::kStart, "Starting"}, kOutput{Role::kLogging, "Output"},
      kHardware{Role::kPlacement, "Hardware"}, kComputation{Role::kExecution, "Computation"};
  static constexpr Flag::Switch kSwitch{};
  static constexpr Integer kCount{.min = 1}, kBatch{.min = 1, .max = 65536}, kInterval{.min = 1, .max = 1024},
      kLatentSize{.min = 1, .max = 8192};
  static constexpr Real kPositive{.excludes_min = true}, kFraction{.max = 1, .excludes_min = true},
      kKimg{.min = 0.001, .max = 1e9};

  static Choice one_of(const auto& names) { return {{names.begin(), names.end()}}; }

  static Choice generator_names() {
    Choice choice;
    for (const auto& synthesis : networks::kNamedSyntheses)
      choice.names.push_back(networks::name_of(synthesis));
    return choice;
  }

  FlagName add(Section section, Flag flag) {
    flag.heading = section.second;
    roles[flag.name] = section.first;
    return {all.emplace_back(std::move(flag)).name};
  }

  template <class T>
  ChoiceKey<T> choose(Section section, const char* flag_name,
                      const std::vector<std::pair<String, T>>& meanings, const char* help,
                      const char* fallback) {
    Choice words;
    for (const auto& [word, meaning] : meanings) words.names.push_back(word);
    return {add(section, {flag_name, words, help, fallback}), {meanings.begin(), meanings.end()}};
  }

 public:
  FlagTable();  // As an aggregate, Clang would deny its rows the private functions.

  std::vector<Flag> all;
  std::map<String, Role> roles;

  // clang-format off
  MaybeKey<String> data{add(kFiles, {"data", Path{"PATH"}, "A folder, zip or tar of pictures (default: a built-in demo)"})};
  Key<String> outdir{add(kFiles, {"outdir", Path{"DIR"}, "Where run folders go", "training-runs"})};
  MaybeKey<String> cache_dir{add(kFiles, {"cache-dir", Path{"DIR"}, "Where downloads and resized photos are kept (default: ~/.cache/topgan)"})};
  MaybeKey<String> labels{add(kFiles, data::labels_flag())};
  MaybeKey<String> labels_encoding{add(kFiles, data::labels_encoding_flag())};
  MaybeKey<String> zip_encoding{add(kFiles, data::zip_encoding_flag())};
  Key<bool> skip_bad{add(kFiles, {"skip-bad", kSwitch, "Skip pictures that can't be used"})};
  MaybeKey<String> detector{add(kFiles, metrics::detector_flag())};
  Key<String> dinov2{add(kFiles, metrics::dinov2_flag())};
  Key<String> resnet{add(kFiles, metrics::resnet_flag())};

  MaybeKey<ImageSize> resolution{add(kData, {"resolution", Flag::Size{}, "Crop and resize to this, such as 256 or 1024x768 (default: the model's, or a square)"})};
  MaybeKey<String> channels{add(kData, data::channels_flag())};
  MaybeKey<String> alpha{add(kData, data::alpha_flag())};
  MaybeKey<String> window{add(kData, data::window_flag())};
  Key<bool> cond{add(kData, {"cond", kSwitch, "Train a conditional model, on the labels of dataset.json, metadata.csv or the subfolders"})};
  MaybeKey<String> label_column{add(kData, data::label_column_flag())};
  MaybeKey<int64_t> subset{add(kData, {"subset", kCount, "Use only this many pictures, chosen by --seed"})};
  Key<bool> mirror{add(kData, {"mirror", kSwitch, "Add left-right mirror images"})};
  Key<bool> mirrory{add(kData, {"mirrory", kSwitch, "Add upside-down mirror images"})};

  MaybeKey<String> name{add(kTraining, Flag{"name", Text{"TEXT"}, "Ends the run folder's name, and tells this job from others with the same flags"}.with_alias("desc"))};
  Key<String> preset{add(kTraining, {"cfg", one_of(preset_names()), "The preset that fills in what is not given. Left out, few and small pictures take limited-data, and auto's batch is 32", "auto"})};
  Key<int64_t> seed{add(kTraining, {"seed", Integer{.max = INT64_MAX}, "Random seed", "0"})};
  Key<int64_t> batch{add(kTraining, {"batch", kBatch, "Global batch size, over all processes"})};
  Key<double> learning_rate{add(kTraining, {"lrate", kPositive, "Learning rate of both networks"})};
  MaybeKey<double> g_learning_rate{add(kTraining, {"glr", kPositive, "Learning rate of the generator (default: --lrate)"})};
  MaybeKey<double> d_learning_rate{add(kTraining, {"dlr", kPositive, "Learning rate of the discriminator (default: --lrate)"})};
  Key<double> beta2{add(kTraining, {"beta2", Real{.max = 0.999999}, "Adam's beta2", "0.99"})};
  ChoiceKey<training::AdversarialLoss> loss = choose<training::AdversarialLoss>(kTraining, "loss",
      {{"logistic", training::kLogisticLoss}, {"hinge", training::kHingeLoss}, {"relativistic", training::kRelativisticLoss}},
      "The adversarial loss; logistic is the non-saturating one", "logistic");
  Key<bool> vision_aided{add(kTraining, {"vision-aided", kSwitch, "Add a second discriminator, on the features of a frozen DINOv2"})};
  Key<int64_t> vision_interval{add(kTraining, {"vision-interval", kInterval, "Iterations between its uses; G's loss weighs it by this number", "1"})};
  Key<double> vision_warmup_kimg{add(kTraining, {"vision-warmup", Real{}, "The kimg over which that weight rises from 0, along half a cosine", "0"})};
  Key<bool> shared_fakes{add(kTraining, {"shared-fakes", kSwitch, "Train D on the pictures of G's step, which saves time"})};
  Key<double> r1_gamma{add(kTraining, {"gamma", Real{}, "Weight of the R1 penalty"})};
  Key<bool> r2{add(kTraining, {"r2", kSwitch, "Add R2, the same penalty on generated pictures, with R1's weight and interval"})};
  Key<double> learning_rate_decay{add(kTraining, {"lrate-decay", kFraction, "The learning rates fall to this share of their first values, along half a cosine", "1"})};
  Key<double> gamma_decay{add(kTraining, {"gamma-decay", kFraction, "The same for gamma", "1"})};
  MaybeKey<double> decay_kimg{add(kTraining, {"decay-kimg", kKimg, "The kimg at which those stop falling (default: the first --kimg)"})};
  Key<int64_t> d_reg_interval{add(kTraining, {"d-reg-interval", kInterval, "Iterations between R1 steps; at 1, R1 joins the main step", "16"})};
  Key<double> pl_weight{add(kTraining, {"pl-weight", Real{}, "Weight of the path-length penalty (default: the preset's, mostly 2)"})};
  Key<int64_t> g_reg_interval{add(kTraining, {"g-reg-interval", kInterval, "Iterations between path-length steps; at 1, it joins the main step", "4"})};
  Key<double> style_mixing_prob{add(kTraining, {"mixing", Real{.max = 1}, "Probability of style mixing (default: the preset's, mostly 0.9)"})};
  Key<double> lecam_weight{add(kTraining, {"lecam", Real{}, "Weight of the LeCam regulariser", "0"})};
  Key<double> ema_kimg{add(kTraining, {"ema-kimg", Real{}, "Half-life of G_ema, the moving average of the generator"})};
  Key<double> ema_rampup{add(kTraining, {"ema-rampup", Real{}, "Limit that half-life to this share of the kimg so far, or 0 for no limit"})};
  Key<double> start_kimg{add(kTraining, {"nkimg", Real{.max = 1e9}, "Start counting at this kimg", "0"})};
  MaybeKey<double> topk_gamma{add(kTraining, {"topk", kFraction, "Turn top-k on: k decays by this factor per epoch"})};
  Key<double> topk_min_fraction{add(kTraining, {"topk-min", kFraction, "The floor of k, as a fraction of the batch", "0.5"})};
  Key<double> topk_epoch_kimg{add(kTraining, {"topk-epoch-kimg", kPositive, "Top-k's epoch (default: 1% of the run, or 10 when fine-tuning for a preset's length)"})};
  ChoiceKey<training::TopkSelection> topk_selection = choose<training::TopkSelection>(kTraining, "topk-select",
      {{"top", training::TopkSelection::kTop}, {"bottom", training::TopkSelection::kBottom}, {"random", training::TopkSelection::kRandom}},
      "Which k samples G learns from, by D's scores", "top");

  MaybeKey<String> generator{add(kNetwork, {"generator", generator_names(), "The architecture (default: the preset's or the model's)"})};
  MaybeKey<int64_t> channel_base{add(kNetwork, {"cbase", Integer{.min = 1, .max = 1 << 24}, "Channels at resolution r are this / r"})};
  MaybeKey<int64_t> channel_max{add(kNetwork, {"cmax", Integer{.min = 1, .max = 8192}, "The most channels at any resolution (default: 512)"})};
  MaybeKey<int64_t> mapping_layers{add(kNetwork, {"map-depth", Integer{.min = 1, .max = 64}, "Layers of the mapping network"})};
  MaybeKey<int64_t> z_dim{add(kNetwork, {"z-dim", kLatentSize, "Size of the latent z (default: 512)"})};
  MaybeKey<int64_t> w_dim{add(kNetwork, {"w-dim", kLatentSize, "Size of the mapped latent w (default: 512)"})};
  MaybeKey<String> d_topology{add(kNetwork, {"d-topology", one_of(networks::stylegan2::kTopologyNames), "How the discriminator's blocks are joined (default: resnet)"})};
  Key<int64_t> frozen_d_layers{add(kNetwork, {"freezed", Integer{}, "Freeze this many of the discriminator's first layers", "0"})};
  Key<bool> fp32{add(kNetwork, {"fp32", kSwitch, "Use neither half precision nor the clamping that it needs"})};

  ChoiceKey<AugmentationMode> augmentation = choose<AugmentationMode>(kAugmentation, "aug",
      {{"ada", AugmentationMode::kAda}, {"fixed", AugmentationMode::kFixed}, {"noaug", AugmentationMode::kNone}},
      "How the strength, or augmentation probability p, is set", "ada");
  Key<String> augment_pipeline{add(kAugmentation, {"augpipe", one_of(training::augment_preset_names()), "The augmentations; bgc and the like are unions, by initials", "bgc"})};
  Key<double> ada_target{add(kAugmentation, {"target", Real{.max = 1}, "ADA's target for the mean sign of D's real logits", "0.6"})};
  Key<double> ada_kimg{add(kAugmentation, {"ada-kimg", kKimg, "The kimg that ADA takes to move the strength by 1 (default: 500, or 100 when fine-tuning)"})};
  Key<double> ada_initial_p{add(kAugmentation, {"initstrength", Real{}, "ADA's initial strength", "0"})};
  Key<double> ada_max_p{add(kAugmentation, {"p-max", Real{}, "ADA's highest strength", "1"})};
  MaybeKey<double> fixed_p{add(kAugmentation, {"p", Real{.max = 1}, "The strength for --aug=fixed"})};
  MaybeKey<double> blur_sigma{add(kAugmentation, {"blur-sigma", Real{.max = 1000}, "Blur what D sees by this many pixels at first (default: 10 for a new StyleGAN3-R, or else 0)"})};
  MaybeKey<double> blur_kimg{add(kAugmentation, {"blur-kimg", kKimg, "The kimg by which that blur has faded out (default: 200 x batch / 32, but at most --kimg / 6)"})};

  Key<double> total_kimg{add(kLength, {"kimg", kKimg, "Train until this many thousand images (kimg) have been seen"})};

  MaybeKey<String> resume{add(kStarting, Flag{"resume", Path{"MODEL"}, "Continue a snapshot or a run in a new folder, or fine-tune a .pkl, a URL or an alias such as ffhq256"}.with_alias("network"))};
  MaybeKey<String> resume_mode{add(kStarting, {"resume-mode", Choice{{"continue", "finetune"}}, "What to do with a snapshot, even on other data"})};
  Key<bool> auto_resume{add(kStarting, {"auto-resume", kSwitch, "Continue this job's furthest run under --outdir, if there is one"})};
  MaybeKey<String> continued_folder{add(kStarting, {"continue", Path{"DIR"}, "Continue the run in this folder, and no other"})};
  MaybeKey<String> config_file{add(kStarting, {"config", Path{"FILE"}, "Read flags from JSON, such as a run's training_options.json"})};
  Key<bool> dry_run{add(kStarting, {"dry-run", kSwitch, "Check everything and print a summary, but start no run", "", 'n'})};
  Key<bool> download{add(kStarting, {"download", kSwitch, "Let a dry run download, to fill the cache for an offline machine"})};
  Key<bool> json{add(kStarting, {"json", kSwitch, "Let a dry run print all settings as JSON"})};

  Key<double> tick_kimg{add(kOutput, {"tick", kKimg, "The kimg per tick, which is one line of the log", "4"})};
  Key<int64_t> snapshot_ticks{add(kOutput, {"snap", kCount, "Ticks between snapshots", "50"})};
  MaybeKey<int64_t> grid_ticks{add(kOutput, {"image-snap", kCount, "Ticks between grids (default: 5, and at each snapshot)"})};
  Key<double> save_minutes{add(kOutput, {"save-minutes", Real{.max = 1e6}, "Time between periodic checkpoints, or 0 for none", "15"})};
  MaybeKey<int64_t> kept_snapshots{add(kOutput, {"keep", kCount, "Keep only this many snapshots, besides the best and the checkpoints (default: all)"})};
  MaybeKey<String> metrics{add(kOutput, {"metrics", Text{"NAMES"}, "Such as fid5k,kd_dinov2_2k, or none (default: fid50k_full on a GPU; on a CPU kd_resnet_500, or fd_pixels for grey pictures)"})};
  MaybeKey<int64_t> score_ticks{add(kOutput, {"metrics-snap", kCount, "Ticks between evaluations (default: at each snapshot)"})};

  MaybeKey<int64_t> gpus{add(kHardware, launch::gpus_flag())};
  Key<String> device{add(kHardware, launch::device_flag())};
  MaybeKey<String> backend{add(kHardware, launch::backend_flag())};
  MaybeKey<int64_t> threads{add(kHardware, launch::threads_flag())};
  MaybeKey<int64_t> batch_gpu{add(kHardware, {"batch-gpu", kBatch, "Micro-batch size; a smaller one needs less memory (default on a GPU: the largest that fits)"})};
  MaybeKey<double> max_hours{add(kHardware, {"max-hours", Real{.max = 1e5, .excludes_min = true}, "Write a checkpoint and stop within this time"})};
  Key<double> timeout_seconds{add(kHardware, {"timeout", Real{.min = 1, .max = 86400}, "Seconds that a worker may stay frozen, or take to reach the rendezvous", "300"})};
  Key<int64_t> max_restarts{add(kHardware, {"max-restarts", Integer{}, "Restart failed workers this many times", "0"})};

  Key<int64_t> mbstd_group{add(kComputation, {"mbstd-group", kBatch, "Group size of the minibatch standard deviation"})};
  MaybeKey<String> precision{add(kComputation, networks::precision_flag())};
  ChoiceKey<ops::Implementation> implementation = choose<ops::Implementation>(kComputation, "ops",
      {{"fast", ops::Implementation::kFast}, {"reference", ops::Implementation::kReference}},
      "The project's kernels, or plain LibTorch", "fast");
  Key<bool> cuda_graphs{add(kComputation, {"cuda-graphs", kSwitch, "Replay each phase from CUDA graphs, to save launch overhead"})};
  Key<bool> deterministic{add(kComputation, {"deterministic", kSwitch, "Fix cuDNN's algorithms, so that GPU runs repeat bit for bit"})};
  Key<bool> no_cudnn_benchmark{add(kComputation, {"nobench", kSwitch, "Turn cuDNN's benchmarking off"})};
  Key<bool> allow_tf32{add(kComputation, {"allow-tf32", kSwitch, "Let float32 layers round to TF32 (default: on for a new run in half precision on a GPU that has it)"})};
  Key<bool> nhwc{add(kComputation, {"nhwc", kSwitch, "No effect: features are always channels-last"})};
  Key<int64_t> loader_threads{add(kComputation, {"workers", Integer{.max = 256}, "Data loader threads per process", "3"})};
  // clang-format on
};

extern const FlagTable kFlag;

}  // namespace topgan::job
