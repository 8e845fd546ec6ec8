// From flags as they were typed to settings with nothing left open.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <optional>

#include "job/options/train_flags.h"
#include "networks/architecture.h"

namespace topgan::job {

// What a run's training_options.json records. Its snapshots have it without the paths.
struct Settings {
  TrainFlags job;      // By which --auto-resume knows the command again.
  TrainFlags given;    // The typed flags, over those of the run that this one continues.
  TrainFlags derived;  // Values for flags that were not given, settled when training first began.
  networks::Architecture architecture;
  bool fine_tuning = false;
  std::string data_fingerprint;
  std::string backbone_checksum;         // Of the frozen network of --vision-aided, which no snapshot holds.
  std::string start_checksum;            // Of the model that --resume named.
  std::vector<std::string> class_names;  // In the order of the model's classes, if they have names.
  std::optional<double> unseeded_grids_kimg;  // The cells of the grids up to here are not seeds.

  // The given flags over the derived ones.
  TrainFlags flags() const;
};

void to_json(nlohmann::json& json, const Settings& settings);
void from_json(const nlohmann::json& stored, Settings& settings);

// So that a run can be continued from any working folder. --resume stays as typed, being part of the job.
void make_paths_absolute(TrainFlags& flags);

// The first step, which tells what data to open. A run starts from nothing or from a model's weights, or it
// continues an earlier one.
Settings new_settings(const TrainFlags& typed, const std::optional<networks::Architecture>& fine_tuned);
Settings continued_settings(const TrainFlags& typed, const Settings& earlier);

struct Circumstances {
  ImageSpec image;
  int processes = 1;
  bool on_gpu = false;
  bool has_tf32 = false;
  bool continues = false;  // An earlier run.
};

// The second step: derives all that is still open. Throws UserError for flags that contradict one another,
// the data or the model.
void settle(Settings& settings, const Circumstances& circumstances);

// "fp32", "bf16" or "fp16".
std::string precision(const RunConfig& config, bool on_gpu);

}  // namespace topgan::job
