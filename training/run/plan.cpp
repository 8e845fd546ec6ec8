#include "training/run/plan.h"

#include <nlohmann/json.hpp>

#include <chrono>

namespace topgan::training {

// MessagePack, unlike JSON, carries paths that are not UTF-8.
std::string pack(const Plan& plan) {
  nlohmann::json json = {{"settings", plan.settings}, {"folder", plan.folder.string()},
                         {"start", plan.start},       {"model", plan.model},
                         {"context", plan.context},   {"continue_command", plan.continue_command},
                         {"metrics", plan.metrics}};
  if (plan.deadline) json["deadline"] = *plan.deadline;
  std::string bytes;
  nlohmann::json::to_msgpack(json, bytes);
  return bytes;
}

Plan unpack_plan(const std::string& bytes) {
  const auto json = nlohmann::json::from_msgpack(bytes);
  Plan plan{.settings = json.at("settings").get<Settings>(),
            .folder = json.at("folder").get<std::string>(),
            .start = json.at("start").get<Start>(),
            .model = json.at("model").get<std::string>(),
            .continue_command = json.at("continue_command").get<std::string>(),
            .metrics = json.at("metrics").get<std::string>()};
  from_json(json.at("context"), plan.context);
  if (json.contains("deadline")) plan.deadline = json["deadline"].get<double>();
  return plan;
}

}  // namespace topgan::training
