#include "training/options/train_flags.h"

#include <algorithm>

#include "base/invocation.h"
#include "launch/placement_flags.h"
#include "metrics/extractor.h"
#include "networks/precision.h"
#include "training/augment_spec.h"
#include "training/options/presets.h"

namespace topgan::training {
namespace {

using Choice = Flag::Choice;
using Integer = Flag::Integer;
using Path = Flag::Path;
using Real = Flag::Real;
using Text = Flag::Text;

constexpr Flag::Switch kSwitch;
constexpr Integer kCount{.min = 1};
constexpr Integer kBatch{.min = 1, .max = 65536};
constexpr Real kPositive{.excludes_min = true};
constexpr Real kFraction{.max = 1, .excludes_min = true};
constexpr Real kKimg{.min = 0.001, .max = 1e9};

Choice one_of(const std::vector<std::string_view>& names) { return {{names.begin(), names.end()}}; }

struct Section {
  Role role;
  std::string heading;
  std::vector<Flag> flags;
};

const std::vector<Section>& sections() {
  // clang-format off
  static const std::vector<Section> table = {
    {Role::kFiles, "File", {
      {"data", Path{"PATH"}, "A folder or zip of pictures (default: a built-in demo)"},
      {"outdir", Path{"DIR"}, "Where run folders go", "training-runs"},
      {"cache-dir", Path{"DIR"}, "Where downloads and resized photos are kept (default: ~/.cache/topgan)"},
      {"skip-bad", kSwitch, "Go on without the pictures that can't be used"},
      metrics::detector_flag(),
      metrics::dinov2_flag(),
    }},
    {Role::kJob, "Data", {
      {"resolution", Integer{.min = 4, .max = 8192}, "Fit the pictures to this (default: the model's, or their own)"},
      {"cond", kSwitch, "Train on the labels too: those of dataset.json, or else the subfolders"},
      {"subset", kCount, "Use only this many pictures"},
      {"mirror", kSwitch, "Add left-right mirror images"},
      {"mirrory", kSwitch, "Add upside-down mirror images"},
    }},
    {Role::kJob, "Training", {
      {"name", Text{"TEXT"}, "Ends the run folder's name, and tells this job from others with the same flags"},
      {"cfg", one_of(preset_names()), "The preset that fills in what is not given", "auto"},
      {"seed", Integer{.max = INT64_MAX}, "Of every random number", "0"},
      {"batch", kBatch, "Images per iteration, over all processes"},
      {"lrate", kPositive, "Learning rate of both networks"},
      {"gamma", Real{}, "Weight of the R1 penalty"},
      {"lecam", Real{}, "Weight of the LeCam penalty, which reins in D on a small set", "0"},
      {"ema-kimg", Real{}, "Half-life of the averaged generator"},
      {"nkimg", Real{.max = 1e9}, "Start the count of images here, in thousands", "0"},
      {"topk", kFraction, "Turn top-k on: k shrinks by this factor per epoch"},
      {"topk-min", kFraction, "The least share of the batch that top-k keeps", "0.5"},
      {"topk-epoch-kimg", kPositive, "Top-k's epoch (default: 1% of --kimg, or 10 when fine-tuning without it)"},
    }},
    {Role::kJob, "Network", {
      {"cbase", Integer{.min = 1, .max = 1 << 24}, "Channels at resolution r are this / r"},
      {"cmax", Integer{.min = 1, .max = 8192}, "The most channels at any resolution"},
      {"map-depth", Integer{.min = 1, .max = 64}, "Layers of the mapping network"},
      {"freezed", Integer{}, "Freeze this many of the discriminator's first layers", "0"},
      {"fp32", kSwitch, "Use neither half precision nor the clamping that it needs"},
    }},
    {Role::kJob, "Augmentation", {
      {"aug", Choice{{"ada", "fixed", "noaug"}}, "How its strength is set", "ada"},
      {"augpipe", one_of(augment_preset_names()), "Its transforms", "bgc"},
      {"target", Real{.max = 1}, "The mean sign of real scores that ADA steers to", "0.6"},
      {"initstrength", Real{}, "The strength that ADA starts from", "0"},
      {"p-max", Real{}, "The strength that ADA stops at", "1"},
      {"p", Real{.max = 1}, "The strength for --aug=fixed"},
    }},
    {Role::kLength, "Training", {
      {"kimg", kKimg, "Train until this many thousand images have been seen"},
    }},
    {Role::kStart, "Starting", {
      {"resume", Path{"MODEL"}, "Go on from a snapshot or a run in a new folder, or fine-tune a .pkl, a URL or an alias such as ffhq256"},
      {"resume-mode", Choice{{"continue", "finetune"}}, "What to do with a snapshot, even on other data"},
      {"auto-resume", kSwitch, "Continue this job's newest snapshot under --outdir, if there is one"},
      {"continue", Path{"DIR"}, "Continue the run in this folder, and no other"},
      {"config", Path{"FILE"}, "Read flags from JSON, such as a run's training_options.json"},
      {"dry-run", kSwitch, "Check everything and print the settings, but start no run", "", 'n'},
      {"download", kSwitch, "Let a dry run download, to fill the cache for an offline machine"},
    }},
    {Role::kLogging, "Output", {
      {"tick", kKimg, "Thousands of images per line of the log", "4"},
      {"snap", kCount, "Ticks between snapshots", "50"},
      {"image-snap", kCount, "Ticks between grids (default: 5, and at each snapshot)"},
      {"save-minutes", Real{.max = 1e6}, "Time between rolling snapshots, or 0 for none", "15"},
      {"keep", kCount, "Keep only this many of the other snapshots (default: all)"},
      {"metrics", Text{"NAMES"}, "Such as fid5k,kd_dinov2_2k, or none (default: fid50k_full on a GPU, fd_pixels on a CPU)"},
      {"metrics-snap", kCount, "Ticks between scores (default: at each snapshot)"},
    }},
    {Role::kPlacement, "Hardware", {
      launch::gpus_flag(),
      launch::device_flag(),
      launch::backend_flag(),
      launch::threads_flag(),
      {"batch-gpu", kBatch, "Images that a process works on at once; fewer need less memory"},
      {"max-hours", Real{.max = 1e5, .excludes_min = true}, "Save and stop within this time"},
      {"timeout", Real{.min = 1, .max = 86400}, "Seconds that a worker may stay frozen", "300"},
      {"max-restarts", Integer{}, "Restart failed workers this many times", "0"},
    }},
    {Role::kExecution, "Computation", {
      {"mbstd-group", kBatch, "Images that share the discriminator's minibatch statistic"},
      networks::precision_flag(),
      {"ops", Choice{{"fast", "reference"}}, "The project's kernels, or plain LibTorch", "fast"},
      {"cuda-graphs", kSwitch, "Replay each phase from CUDA graphs, which saves the host's time"},
      {"deterministic", kSwitch, "Fix cuDNN's algorithms, so that GPU runs repeat bit for bit"},
      {"nobench", kSwitch, "Don't let cuDNN time its algorithms"},
      {"allow-tf32", kSwitch, "Let float32 layers round to TF32"},
      {"nhwc", kSwitch, "No effect: features are always channels-last"},
      {"workers", Integer{.max = 256}, "Threads per process that read pictures", "3"},
    }},
  };
  // clang-format on
  return table;
}

}  // namespace

const std::vector<Flag>& train_flags() {
  static const std::vector<Flag> flags = [] {
    std::vector<Flag> all;
    for (const Section& section : sections()) {
      for (const Flag& flag : section.flags) all.emplace_back(flag).heading = section.heading;
    }
    return all;
  }();
  return flags;
}

Role role_of(std::string_view name) {
  return std::ranges::find_if(
             sections(),
             [&](const Section& section) { return std::ranges::count(section.flags, name, &Flag::name) > 0; })
      ->role;
}

Flags with_roles(const Flags& flags, std::initializer_list<Role> roles) {
  Flags chosen = flags;
  for (const Section& section : sections()) {
    if (std::ranges::count(roles, section.role) > 0) continue;
    for (const Flag& flag : section.flags) chosen.erase(flag.name);
  }
  return chosen;
}

Flags job_of(const Flags& typed) {
  Flags job = with_roles(typed, {Role::kJob});
  if (const auto resume = typed.find<std::string>("resume")) {
    job.set("resume", *resume);
    if (typed.find<std::string>("resume-mode") == "finetune") job.set("resume-mode", "finetune");
    return job;
  }
  // Typing a default changes nothing here, as there is no stored value for it to override.
  for (const auto& [name, value] : typed.given()) {
    if (value == typed.default_value(name)) job.erase(name);
  }
  return job;
}

std::vector<std::string> differences(const Flags& before, const Flags& after) {
  const auto text = [](const std::optional<FlagValue>& value) {
    return value ? flag_text(*value) : "not given";
  };
  std::vector<std::string> lines;
  for (const Flag& flag : train_flags()) {
    const auto old_value = before.value(flag.name);
    const auto new_value = after.value(flag.name);
    if (old_value != new_value)
      lines.push_back(concat("--", flag.name, ": ", text(old_value), " -> ", text(new_value)));
  }
  return lines;
}

std::string command_text(const std::string& program, const Flags& flags) {
  std::vector<std::string> words = {program};
  for (const Flag& flag : train_flags()) {
    const auto found = flags.given().find(flag.name);
    if (found == flags.given().end()) continue;
    const bool stands_alone = found->second == FlagValue(true);
    words.push_back(concat("--", flag.name, stands_alone ? "" : "=" + shell_word(flag_text(found->second))));
  }
  return join(words, " ");
}

}  // namespace topgan::training
