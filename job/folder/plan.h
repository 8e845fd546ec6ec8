#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "job/options/hyperparameters.h"
#include "training/loop_context.h"

namespace topgan::job {

enum class Start : uint8_t {
  kAfresh,
  kFineTune,         // From the model's weights.
  kContinue,         // From all of the model's state, in a folder that has no snapshot yet.
  kContinueInPlace,  // The same, in the folder that holds it.
};

// All that the workers need to know, settled before they start. Only process 0 opens its paths.
struct Plan {
  Settings settings;
  std::filesystem::path folder;
  std::filesystem::path folder_handle;  // Of the planner's HeldFolder.
  std::string folder_description;       // For the name of a new one, should it be deleted.
  std::string launch_id;                // The same for all of a job's restarts.
  Start start = Start::kAfresh;
  std::string model;
  training::LoopContext context{at::kCPU};
  std::optional<double> deadline;  // Of --max-hours, in seconds since 1970.
  std::string metrics;             // As --metrics takes them, with the default settled.
  std::string environment;         // This start's entry for environment.json.
  std::string command;             // As typed, but fit for any working folder.
  std::string starter;             // torchrun or srun, if one of them started the job.
  GpuRoom gpu;

  training::Hyperparameters hyperparameters(int processes) const {
    return hyperparameters_of(settings, processes, gpu);
  }
  // Throws UserError if the run would not fit.
  void check_gpu_memory(int processes) const;
  // Continues the run that is in this folder by now, and no other.
  std::string continue_command(const std::filesystem::path& run) const;
};

// --continue for this run folder, as a shell can be given it in any working folder.
std::string continue_flag(const std::filesystem::path& run);

std::string pack(const Plan& plan);
Plan unpack_plan(const std::string& bytes);

}  // namespace topgan::job
