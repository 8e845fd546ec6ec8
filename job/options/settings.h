// From the flags that were typed to a value for each of a run's settings.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <optional>

#include "job/options/train_flags.h"
#include "launch/placement.h"
#include "networks/architecture/architecture.h"

namespace topgan::job {

// What a run's training_options.json records. Its snapshots have it without the paths.
struct Settings {
  Flags job = no_flags();      // By which --auto-resume recognises the command.
  Flags given = no_flags();    // The typed flags, over those of the run that this one continues.
  Flags derived = no_flags();  // Values for flags that were not given, fixed when training first began.
  networks::Architecture architecture;
  bool fine_tuning = false;
  std::string data_fingerprint;
  std::string backbone_checksum;         // Of the frozen network of --vision-aided, which no snapshot holds.
  std::string start_checksum;            // Of the model that --resume named.
  std::vector<std::string> class_names;  // In the order of the model's classes, if they have names.
  std::optional<double> unseeded_grids_kimg;  // The cells of the grids up to here are not seeds.

  Flags flags() const { return merged(derived, given); }
};

void to_json(nlohmann::json& json, const Settings& settings);
void from_json(const nlohmann::json& stored, Settings& settings);

// So that a run can be continued from any working folder. --resume stays as typed, being part of the job.
void make_paths_absolute(Flags& flags);

// The first step, which tells what data to open. A run starts from nothing or from a model's weights, or it
// continues an earlier one.
Settings new_settings(const Flags& typed, const std::optional<networks::Architecture>& fine_tuned);
Settings continued_settings(const Flags& typed, const Settings& earlier);

struct TrainingData {
  ImageSpec image;
  int64_t pictures = INT64_MAX;  // Without mirror images.
};

// The second step: derives the missing values. Throws UserError for flags that contradict one another,
// the data or the model.
void complete_settings(Settings& settings, const TrainingData& data, const launch::Placement& placement,
                       bool continues);

// "fp32", "bf16" or "fp16".
std::string precision(const Flags& flags, bool on_gpu);

}  // namespace topgan::job
