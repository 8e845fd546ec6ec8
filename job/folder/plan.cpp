#include "job/folder/plan.h"

#include <nlohmann/json.hpp>

#include "base/invocation.h"

namespace topgan::job {

std::string continue_flag(const std::filesystem::path& run) {
  return "--continue=" + shell_word(absolute(run).string());
}

std::string Plan::continue_command(const std::filesystem::path& run) const {
  return fmt::format("{} {}{}", command, continue_flag(run),
                     starter.empty() ? "" : fmt::format("  # under {}, as before", starter));
}

void Plan::check_gpu_memory(int processes) const {
  if (gpu.bytes > 0)
    job::check_gpu_memory(hyperparameters(processes), gpu_computation_of(*settings.flags(), processes), gpu);
}

// MessagePack, unlike JSON, carries paths that are not UTF-8.
std::string pack(const Plan& plan) {
  nlohmann::json json = {{"settings", plan.settings},
                         {"folder", plan.folder.string()},
                         {"folder_handle", plan.folder_handle.string()},
                         {"folder_description", plan.folder_description},
                         {"launch_id", plan.launch_id},
                         {"start", plan.start},
                         {"model", plan.model},
                         {"context", plan.context},
                         {"metrics", plan.metrics},
                         {"environment", plan.environment},
                         {"command", plan.command},
                         {"starter", plan.starter},
                         {"gpu", {plan.gpu.bytes, plan.gpu.backbone_bytes, plan.gpu.backbone_width}}};
  if (plan.deadline) json["deadline"] = *plan.deadline;
  std::string bytes;
  nlohmann::json::to_msgpack(json, bytes);
  return bytes;
}

Plan unpack_plan(const std::string& bytes) {
  const auto json = nlohmann::json::from_msgpack(bytes);
  Plan plan{.settings = json.at("settings").get<Settings>(),
            .folder = json.at("folder").get<std::string>(),
            .folder_handle = json.at("folder_handle").get<std::string>(),
            .folder_description = json.at("folder_description").get<std::string>(),
            .launch_id = json.at("launch_id").get<std::string>(),
            .start = json.at("start").get<Start>(),
            .model = json.at("model").get<std::string>(),
            .metrics = json.at("metrics").get<std::string>(),
            .environment = json.at("environment").get<std::string>(),
            .command = json.at("command").get<std::string>(),
            .starter = json.at("starter").get<std::string>(),
            .gpu = {json.at("gpu").at(0), json.at("gpu").at(1), json.at("gpu").at(2)}};
  from_json(json.at("context"), plan.context);
  if (json.contains("deadline")) plan.deadline = json["deadline"].get<double>();
  return plan;
}

}  // namespace topgan::job
