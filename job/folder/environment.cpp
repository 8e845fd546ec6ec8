#include "job/folder/environment.h"

#include <nlohmann/json.hpp>
#include <torch/version.h>

#include "base/machine.h"
#include "io/files.h"
#include "io/hash.h"
#include "io/json.h"
#include "job/folder/release.h"
#include "job/options/flags_json.h"
#include "job/options/hyperparameters.h"
#include "job/report/history.h"
#include "training/schedule.h"

namespace topgan::job {
namespace {

// Every flag that has a value: typed, inherited, derived or by default.
TrainFlags settings_in_force(const Plan& plan, const launch::Placement& placement) {
  TrainFlags flags = plan.settings.flags();
  for (const FlagRow& row : flag_table()) {
    if (const auto value = flags.value(row.field)) flags.set(row.field, *value);
  }
  flags.erase({&RunConfig::auto_resume, &RunConfig::dry_run, &RunConfig::download});  // Not the run's own.
  flags.set(&RunConfig::gpus, int64_t{placement.processes});
  const ImageSpec& image = plan.settings.architecture.image;
  flags.set(&RunConfig::resolution, size_value(image.size()));
  flags.set(&RunConfig::channels, std::to_string(image.channels));
  const training::Hyperparameters hparams = plan.hyperparameters(placement.processes);
  flags.set(&RunConfig::batch_gpu, hparams.batch_gpu);
  flags.set(&RunConfig::g_learning_rate, hparams.g_learning_rate);
  flags.set(&RunConfig::d_learning_rate, hparams.d_learning_rate);
  flags.set(&RunConfig::pl_weight, hparams.pl_weight);
  flags.set(&RunConfig::style_mixing_prob, hparams.style_mixing_prob);
  if (hparams.ada) flags.set(&RunConfig::ada_kimg, hparams.ada->kimg);
  flags.set(&RunConfig::precision, precision(*flags, placement.gpus > 0));
  flags.set(&RunConfig::device, placement.gpus > 0 ? "cuda" : "cpu");
  flags.set(&RunConfig::threads, int64_t{placement.threads});
  flags.set(&RunConfig::metrics, plan.metrics.empty() ? "none" : plan.metrics);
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

std::string describe_start(const Plan& plan, const launch::Placement& placement, const std::string& checksum,
                           bool has_data_changed) {
  nlohmann::json entry = {{"timestamp", wall_clock()},
                          {"kimg", training::kimg_of(plan.context.images_seen)},
                          {"topgan", {{"version", kVersion}, {"commit", kCommit}}},
                          {"libtorch", TORCH_VERSION},
                          {"hardware", {{"description", placement.description}, {"cpu", cpu_name()}}},
                          {"settings", flags_to_json(settings_in_force(plan, placement))},
                          {"architecture", plan.settings.architecture},
                          {"data_fingerprint", plan.settings.data_fingerprint}};
  if (plan.start != Start::kAfresh) entry["model"] = {{"source", plan.model}, {"checksum", checksum}};
  if (has_data_changed) entry[kDataChangedKey] = true;
  return io::json_text(entry);
}

void record_start(const RunFolder& folder, const std::string& entry) {
  const std::filesystem::path path = folder.environment_path();
  std::error_code missing;
  nlohmann::json starts =
      exists(path, missing) ? io::parse_json(io::read_file(path), path.string()) : nlohmann::json::array();
  if (!starts.is_array()) throw UserError("{} is no list of starts. Move it away.", path.string());
  starts.push_back(nlohmann::json::parse(entry));
  io::write_file(path, io::json_text(starts, 2) + "\n");
}

}  // namespace topgan::job
