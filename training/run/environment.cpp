#include "training/run/environment.h"

#include <nlohmann/json.hpp>
#include <torch/version.h>

#include "base/machine.h"
#include "io/files.h"
#include "io/hash.h"
#include "io/json.h"
#include "training/options/flags_json.h"
#include "training/options/recipe_of.h"
#include "training/options/schedule.h"
#include "training/run/release.h"

namespace topgan::training {
namespace {

// Every flag that has a value: typed, inherited, derived or by default.
Flags settings_in_force(const Plan& plan, const launch::Placement& placement) {
  Flags flags = plan.settings.flags();
  const auto set = [&](const std::string& name, const FlagValue& value) {
    flags.set(name, flag_text(value));
  };
  for (const Flag& flag : train_flags()) {
    if (const auto value = flags.value(flag.name)) set(flag.name, *value);
  }
  const networks::Architecture& architecture = plan.settings.architecture;
  for (const char* name : {"auto-resume", "dry-run", "download"}) flags.erase(name);  // Not the run's own.
  flags.erase("gpus");  // A cluster may have more processes than the flag takes.
  set("resolution", architecture.image.resolution);
  set("batch-gpu", recipe_of(plan.settings, placement.processes).batch_gpu);
  set("precision", precision(flags, placement.gpus > 0));
  set("device", std::string(placement.gpus > 0 ? "cuda" : "cpu"));
  set("threads", int64_t{placement.threads});
  set("metrics", plan.metrics.empty() ? "none" : plan.metrics);
  return flags;
}

}  // namespace

std::string model_checksum(const networks::Model& model) {
  io::Hasher hasher;
  for (const auto& [name, tensor] : model.tensors) {
    const at::Tensor values = tensor.contiguous();
    hasher.add(name).add(std::span(static_cast<const std::byte*>(values.const_data_ptr()), values.nbytes()));
  }
  return hasher.digest().hex();
}

std::string describe_start(const Plan& plan, const launch::Placement& placement,
                           const std::string& checksum) {
  nlohmann::json entry = {{"timestamp", wall_clock()},
                          {"kimg", kimg_of(plan.context.images_seen)},
                          {"topgan", {{"version", kVersion}, {"commit", kCommit}}},
                          {"libtorch", TORCH_VERSION},
                          {"hardware", {{"description", placement.description}, {"cpu", cpu_name()}}},
                          {"settings", flags_to_json(settings_in_force(plan, placement))},
                          {"architecture", plan.settings.architecture},
                          {"data_fingerprint", plan.settings.data_fingerprint}};
  entry["settings"]["gpus"] = placement.processes;
  if (plan.start != Start::kAfresh) entry["model"] = {{"source", plan.model}, {"checksum", checksum}};
  return io::json_text(entry);
}

void record_start(const RunFolder& folder, const std::string& entry) {
  const std::filesystem::path path = folder.environment_path();
  std::error_code missing;
  nlohmann::json starts =
      exists(path, missing) ? io::parse_json(io::read_file(path), path.string()) : nlohmann::json::array();
  if (!starts.is_array()) throw UserError(path.string(), " is no list of starts. Move it away.");
  starts.push_back(nlohmann::json::parse(entry));
  io::write_file(path, io::json_text(starts, 2) + "\n");
}

}  // namespace topgan::training
