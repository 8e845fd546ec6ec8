#include "job/options/flag_table.h"

#include <algorithm>
#include <type_traits>

#include "data/data_flags.h"
#include "job/options/presets.h"
#include "launch/placement_flags.h"
#include "metrics/extractor.h"
#include "networks/precision.h"
#include "training/augment/presets.h"
#include "training/losses/hinge.h"

namespace topgan::job {
namespace {

using Choice = Flag::Choice;
using Integer = Flag::Integer;
using Path = Flag::Path;
using Real = Flag::Real;
using Text = Flag::Text;

constexpr Flag::Switch kSwitch;
constexpr Integer kCount{.min = 1};
constexpr Integer kBatch{.min = 1, .max = 65536};
constexpr Integer kInterval{.min = 1, .max = 1024};
constexpr Integer kLatentSize{.min = 1, .max = 8192};
constexpr Real kPositive{.excludes_min = true};
constexpr Real kFraction{.max = 1, .excludes_min = true};
constexpr Real kKimg{.min = 0.001, .max = 1e9};

Choice one_of(const std::vector<std::string_view>& names) { return {{names.begin(), names.end()}}; }

// T, from either T or std::optional<T>.
template <class T>
struct WithoutOptional : std::type_identity<T> {};
template <class T>
struct WithoutOptional<std::optional<T>> : std::type_identity<T> {};
template <class T>
using ValueType = WithoutOptional<T>::type;

// Ties a flag to its field.
struct Binding {
  template <class T>
  Binding(T RunConfig::* member, Flag described)
      : field(member),
        flag(std::move(described)),
        assign([member](RunConfig& config, const FlagValue& value) {
          if constexpr (std::is_same_v<ValueType<T>, ImageSize>) {
            config.*member = size_in(value);
          } else {
            config.*member = std::get<ValueType<T>>(value);
          }
        }) {}

  // For a flag whose words stand for values of any type.
  template <class T>
  Binding(T RunConfig::* member, const char* name,
          const std::vector<std::pair<std::string, ValueType<T>>>& choices, const char* help,
          const char* fallback = "")
      : field(member),
        flag{name, Choice{}, help, fallback},
        assign([member, choices](RunConfig& config, const FlagValue& value) {
          for (const auto& [word, meaning] : choices) {
            if (word == std::get<std::string>(value)) config.*member = meaning;
          }
        }) {
    for (const auto& choice : choices) std::get<Choice>(flag.type).names.push_back(choice.first);
  }

  Field field;
  Flag flag;
  std::function<void(RunConfig&, const FlagValue&)> assign;
};

struct Section {
  Role role;
  std::string heading;
  std::vector<Binding> bindings;
};

// What is trained, and on what.
std::vector<Section> training_sections() {
  using C = RunConfig;
  using training::TopkSelection;
  // clang-format off
  return {
    {Role::kFiles, "File", {
      {&C::data, {"data", Path{"PATH"}, "A folder, zip or tar of pictures (default: a built-in demo)"}},
      {&C::outdir, {"outdir", Path{"DIR"}, "Where run folders go", "training-runs"}},
      {&C::cache_dir, {"cache-dir", Path{"DIR"}, "Where downloads and resized photos are kept (default: ~/.cache/topgan)"}},
      {&C::labels, data::labels_flag()},
      {&C::labels_encoding, data::labels_encoding_flag()},
      {&C::zip_encoding, data::zip_encoding_flag()},
      {&C::skip_bad, {"skip-bad", kSwitch, "Skip pictures that can't be used"}},
      {&C::detector, metrics::detector_flag()},
      {&C::dinov2, metrics::dinov2_flag()},
      {&C::resnet, metrics::resnet_flag()},
    }},
    {Role::kJob, "Data", {
      {&C::resolution, {"resolution", Flag::Size{}, "Crop and resize to this, such as 256 or 1024x768 (default: the model's, or a square)"}},
      {&C::channels, "channels", {{"1", 1}, {"3", 3}, {"4", 4}}, data::channels_flag().help.c_str()},
      {&C::window, data::window_flag()},
      {&C::cond, {"cond", kSwitch, "Train a conditional model, on the labels of dataset.json, metadata.csv or the subfolders"}},
      {&C::label_column, data::label_column_flag()},
      {&C::subset, {"subset", kCount, "Use only this many pictures, chosen by --seed"}},
      {&C::mirror, {"mirror", kSwitch, "Add left-right mirror images"}},
      {&C::mirrory, {"mirrory", kSwitch, "Add upside-down mirror images"}},
    }},
    {Role::kJob, "Training", {
      {&C::name, {"name", Text{"TEXT"}, "Ends the run folder's name, and tells this job from others with the same flags"}},
      {&C::preset, {"cfg", one_of(preset_names()), "The preset that fills in what is not given; left out, the batch is 32", "auto"}},
      {&C::seed, {"seed", Integer{.max = INT64_MAX}, "Random seed", "0"}},
      {&C::batch, {"batch", kBatch, "Global batch size, over all processes"}},
      {&C::learning_rate, {"lrate", kPositive, "Learning rate of both networks"}},
      {&C::g_learning_rate, {"glr", kPositive, "Learning rate of the generator (default: --lrate)"}},
      {&C::d_learning_rate, {"dlr", kPositive, "Learning rate of the discriminator (default: --lrate)"}},
      {&C::beta2, {"beta2", Real{.max = 0.999999}, "Adam's beta2", "0.99"}},
      {&C::loss, "loss", {{"logistic", training::kLogisticLoss}, {"hinge", training::kHingeLoss}}, "The adversarial loss; logistic is the non-saturating one", "logistic"},
      {&C::vision_aided, {"vision-aided", kSwitch, "Add a second discriminator, on the features of a frozen DINOv2"}},
      {&C::r1_gamma, {"gamma", Real{}, "Weight of the R1 penalty"}},
      {&C::d_reg_interval, {"d-reg-interval", kInterval, "Iterations between R1 steps", "16"}},
      {&C::pl_weight, {"pl-weight", Real{}, "Weight of the path-length penalty (default: the preset's, mostly 2)"}},
      {&C::g_reg_interval, {"g-reg-interval", kInterval, "Iterations between path-length steps", "4"}},
      {&C::style_mixing_prob, {"mixing", Real{.max = 1}, "Probability of style mixing (default: the preset's, mostly 0.9)"}},
      {&C::lecam_weight, {"lecam", Real{}, "Weight of the LeCam regulariser", "0"}},
      {&C::ema_kimg, {"ema-kimg", Real{}, "Half-life of G_ema, the moving average of the generator"}},
      {&C::start_kimg, {"nkimg", Real{.max = 1e9}, "Start counting at this kimg", "0"}},
      {&C::topk_gamma, {"topk", kFraction, "Turn top-k on: k decays by this factor per epoch"}},
      {&C::topk_min_fraction, {"topk-min", kFraction, "The floor of k, as a fraction of the batch", "0.5"}},
      {&C::topk_epoch_kimg, {"topk-epoch-kimg", kPositive, "Top-k's epoch (default: 1% of --kimg, or 10 when fine-tuning without it)"}},
      {&C::topk_selection, "topk-select", {{"top", TopkSelection::kTop}, {"bottom", TopkSelection::kBottom}, {"random", TopkSelection::kRandom}}, "Which k samples G learns from, by D's scores", "top"},
    }},
    {Role::kJob, "Network", {
      {&C::channel_base, {"cbase", Integer{.min = 1, .max = 1 << 24}, "Channels at resolution r are this / r"}},
      {&C::channel_max, {"cmax", Integer{.min = 1, .max = 8192}, "The most channels at any resolution (default: 512)"}},
      {&C::mapping_layers, {"map-depth", Integer{.min = 1, .max = 64}, "Layers of the mapping network"}},
      {&C::z_dim, {"z-dim", kLatentSize, "Size of the latent z (default: 512)"}},
      {&C::w_dim, {"w-dim", kLatentSize, "Size of the mapped latent w (default: 512)"}},
      {&C::frozen_d_layers, {"freezed", Integer{}, "Freeze this many of the discriminator's first layers", "0"}},
      {&C::fp32, {"fp32", kSwitch, "Use neither half precision nor the clamping that it needs"}},
    }},
    {Role::kJob, "Augmentation", {
      {&C::augmentation, "aug", {{"ada", AugmentationMode::kAda}, {"fixed", AugmentationMode::kFixed}, {"noaug", AugmentationMode::kNone}}, "How the strength, or augmentation probability p, is set", "ada"},
      {&C::augment_pipeline, {"augpipe", one_of(training::augment_preset_names()), "The augmentations; bgc and the like are unions, by initials", "bgc"}},
      {&C::ada_target, {"target", Real{.max = 1}, "ADA's target for the mean sign of D's real logits", "0.6"}},
      {&C::ada_kimg, {"ada-kimg", kKimg, "The kimg that ADA takes to move the strength by 1 (default: 500, or 100 when fine-tuning)"}},
      {&C::ada_initial_p, {"initstrength", Real{}, "ADA's initial strength", "0"}},
      {&C::ada_max_p, {"p-max", Real{}, "ADA's highest strength", "1"}},
      {&C::fixed_p, {"p", Real{.max = 1}, "The strength for --aug=fixed"}},
    }},
    {Role::kLength, "Training", {
      {&C::total_kimg, {"kimg", kKimg, "Train until this many thousand images (kimg) have been seen"}},
    }},
  };
  // clang-format on
}

// How it is started, watched and computed.
std::vector<Section> running_sections() {
  using C = RunConfig;
  // clang-format off
  return {
    {Role::kStart, "Starting", {
      {&C::resume, Flag{"resume", Path{"MODEL"}, "Continue a snapshot or a run in a new folder, or fine-tune a .pkl, a URL or an alias such as ffhq256"}.with_alias("network")},
      {&C::resume_mode, "resume-mode", {{"continue", ResumeMode::kContinue}, {"finetune", ResumeMode::kFineTune}}, "What to do with a snapshot, even on other data"},
      {&C::auto_resume, {"auto-resume", kSwitch, "Continue this job's furthest run under --outdir, if there is one"}},
      {&C::continued_folder, {"continue", Path{"DIR"}, "Continue the run in this folder, and no other"}},
      {&C::config_file, {"config", Path{"FILE"}, "Read flags from JSON, such as a run's training_options.json"}},
      {&C::dry_run, {"dry-run", kSwitch, "Check everything and print the settings, but start no run", "", 'n'}},
      {&C::download, {"download", kSwitch, "Let a dry run download, to fill the cache for an offline machine"}},
    }},
    {Role::kLogging, "Output", {
      {&C::tick_kimg, {"tick", kKimg, "The kimg per tick, which is one line of the log", "4"}},
      {&C::snapshot_ticks, {"snap", kCount, "Ticks between snapshots", "50"}},
      {&C::grid_ticks, {"image-snap", kCount, "Ticks between grids (default: 5, and at each snapshot)"}},
      {&C::save_minutes, {"save-minutes", Real{.max = 1e6}, "Time between periodic checkpoints, or 0 for none", "15"}},
      {&C::kept_snapshots, {"keep", kCount, "Keep only this many snapshots, besides the best and the checkpoints (default: all)"}},
      {&C::metrics, {"metrics", Text{"NAMES"}, "Such as fid5k,kd_dinov2_2k, or none (default: fid50k_full on a GPU; on a CPU kd_resnet_500, or fd_pixels for grey pictures)"}},
      {&C::score_ticks, {"metrics-snap", kCount, "Ticks between evaluations (default: at each snapshot)"}},
    }},
    {Role::kPlacement, "Hardware", {
      {&C::gpus, launch::gpus_flag()},
      {&C::device, launch::device_flag()},
      {&C::backend, launch::backend_flag()},
      {&C::threads, launch::threads_flag()},
      {&C::batch_gpu, {"batch-gpu", kBatch, "Micro-batch size; a smaller one needs less memory (default on a GPU: the largest that fits)"}},
      {&C::max_hours, {"max-hours", Real{.max = 1e5, .excludes_min = true}, "Write a checkpoint and stop within this time"}},
      {&C::timeout_seconds, {"timeout", Real{.min = 1, .max = 86400}, "Seconds that a worker may stay frozen, or take to reach the rendezvous", "300"}},
      {&C::max_restarts, {"max-restarts", Integer{}, "Restart failed workers this many times", "0"}},
    }},
    {Role::kExecution, "Computation", {
      {&C::mbstd_group, {"mbstd-group", kBatch, "Group size of the minibatch standard deviation"}},
      {&C::precision, networks::precision_flag()},
      {&C::implementation, "ops", {{"fast", ops::Implementation::kFast}, {"reference", ops::Implementation::kReference}}, "The project's kernels, or plain LibTorch", "fast"},
      {&C::cuda_graphs, {"cuda-graphs", kSwitch, "Replay each phase from CUDA graphs, to save launch overhead"}},
      {&C::deterministic, {"deterministic", kSwitch, "Fix cuDNN's algorithms, so that GPU runs repeat bit for bit"}},
      {&C::no_cudnn_benchmark, {"nobench", kSwitch, "Turn cuDNN's benchmarking off"}},
      {&C::allow_tf32, {"allow-tf32", kSwitch, "Let float32 layers round to TF32 (default: on for a new run in half precision on a GPU that has it)"}},
      {&C::nhwc, {"nhwc", kSwitch, "No effect: features are always channels-last"}},
      {&C::loader_threads, {"workers", Integer{.max = 256}, "Data loader threads per process", "3"}},
    }},
  };
  // clang-format on
}

}  // namespace

const RunConfig& Field::prototype() {
  static const RunConfig config;
  return config;
}

const std::string& Field::flag_name() const {
  const auto row = std::ranges::find(flag_table(), *this, &FlagRow::field);
  if (row == flag_table().end()) throw std::logic_error("A field of RunConfig has no row in the flag table.");
  return row->flag.name;
}

const std::vector<FlagRow>& flag_table() {
  static const std::vector<FlagRow> table = [] {
    std::vector<FlagRow> rows;
    std::vector<Section> sections = training_sections();
    std::ranges::move(running_sections(), std::back_inserter(sections));
    for (const Section& section : sections) {
      for (const auto& [field, flag, assign] : section.bindings) {
        rows.push_back({field, flag, assign, section.role});
        rows.back().flag.heading = section.heading;
      }
    }
    return rows;
  }();
  return table;
}

const std::vector<Flag>& train_flags() {
  static const std::vector<Flag> flags = [] {
    std::vector<Flag> all;
    for (const FlagRow& row : flag_table()) all.push_back(row.flag);
    return all;
  }();
  return flags;
}

}  // namespace topgan::job
