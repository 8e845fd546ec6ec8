#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "training/loop_context.h"
#include "training/options/settings.h"

namespace topgan::training {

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
  Start start = Start::kAfresh;
  std::string model;
  LoopContext context{at::kCPU};
  std::optional<double> deadline;  // Of --max-hours, in seconds since 1970.
  std::string continue_command;
  std::string metrics;  // As --metrics takes them, with the default settled.
};

std::string pack(const Plan& plan);
Plan unpack_plan(const std::string& bytes);

}  // namespace topgan::training
