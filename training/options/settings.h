// From flags as they were typed to settings with nothing left open.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <optional>

#include "networks/architecture.h"
#include "training/options/train_flags.h"

namespace topgan::training {

// What a run's training_options.json and its snapshots record.
struct Settings {
  Flags job = no_flags();      // By which --auto-resume knows the command again.
  Flags given = no_flags();    // The typed flags, over those of the run that this one continues.
  Flags derived = no_flags();  // Values for flags that were not given, settled when training first began.
  networks::Architecture architecture;
  bool fine_tuning = false;
  std::string data_fingerprint;

  // The given flags over the derived ones.
  Flags flags() const;
};

void to_json(nlohmann::json& json, const Settings& settings);
void from_json(const nlohmann::json& json, Settings& settings);

// So that a run can be continued from any working folder. --resume stays as typed, being part of the job.
void make_paths_absolute(Flags& flags);

// The first step, which tells what data to open. A run starts from nothing or from a model's weights, or it
// continues an earlier one.
Settings new_settings(const Flags& typed, const std::optional<networks::Architecture>& fine_tuned);
Settings continued_settings(const Flags& typed, const Settings& earlier);

struct Circumstances {
  networks::ImageSpec image;
  int processes = 1;
  bool on_gpu = false;
};

// The second step: derives all that is still open. Throws UserError for flags that contradict one another,
// the data or the model.
void settle(Settings& settings, const Circumstances& circumstances);

// "fp32", "bf16" or "fp16".
std::string precision(const Flags& flags, bool on_gpu);

}  // namespace topgan::training
