#include "job/options/flags_json.h"

#include <nlohmann/json.hpp>

#include "base/printable.h"
#include "data/data_flags.h"
#include "io/files.h"
#include "io/json.h"
#include "metrics/metric.h"

namespace topgan::job {
namespace {

constexpr size_t kMaxConfigBytes = 1 << 20;
constexpr size_t kLongestName = 64;

// JSON must be UTF-8 and a path need not be. Such a path is stored as {"bytes": […]}.
constexpr auto kBytesKey = "bytes";

std::string text_of(const Flag& flag, const nlohmann::json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_structured()) return value.dump();
  const auto is_byte = [](const nlohmann::json& item) {
    return item.is_number_unsigned() && item > 0 && item < 256;
  };
  if (!value.contains(kBytesKey) || !value[kBytesKey].is_array() ||
      !std::all_of(value[kBytesKey].begin(), value[kBytesKey].end(), is_byte)) {
    throw UserError("--{} takes a single value.", flag.name);
  }
  const auto bytes = value[kBytesKey].get<std::vector<uint8_t>>();
  return {bytes.begin(), bytes.end()};
}

void check_name(const std::string& name) {
  if (name.size() <= kLongestName && printable(name) == name && name.find('/') == std::string::npos) return;
  throw UserError(
      "--name ends a folder's name, so it takes up to {} bytes of UTF-8, without a / or a control character.",
      kLongestName);
}

TrainFlags read_config(const std::string& path) {
  const std::string text = io::read_file(path, kMaxConfigBytes + 1);
  if (text.size() > kMaxConfigBytes) {
    throw UserError("{} is larger than 1 MiB, so it can't be a list of flags. Check --config.", path);
  }
  const nlohmann::json json = io::parse_json(text, path);
  try {
    TrainFlags flags = flags_from_json(json.contains("options") ? json["options"] : json);
    if (flags->config_file) throw UserError("One --config file can't name another.");
    return flags;
  } catch (const Error& error) {
    rethrow_as(error, "In {}: {}", path, error.what());
  }
}

}  // namespace

nlohmann::json flags_to_json(const TrainFlags& flags) {
  nlohmann::json object = nlohmann::json::object();
  for (const auto& [name, value] : flags.by_name().given()) {
    nlohmann::json& entry = object[name];
    std::visit([&](const auto& typed) { entry = typed; }, value);
    if (const auto* text = std::get_if<std::string>(&value); text != nullptr && !is_utf8(*text))
      entry = {{kBytesKey, std::vector<uint8_t>(text->begin(), text->end())}};
  }
  return object;
}

TrainFlags flags_from_json(const nlohmann::json& object) {
  if (!object.is_object()) throw UserError(R"(Flags must be a JSON object, such as {"batch": 16}.)");
  Flags flags = no_flags();
  for (const auto& [name, value] : object.items()) {
    if (!value.is_null()) flags.set(name, text_of(flags.describe(name), value));
  }
  return TrainFlags(flags);
}

TrainFlags complete_flags(const TrainFlags& command_line) {
  const auto& config = command_line->config_file;
  TrainFlags flags = config ? read_config(*config) : TrainFlags();
  flags.override_with(command_line);
  flags.erase({&RunConfig::config_file});
  if (flags->resume == "noresume") flags.erase({&RunConfig::resume});

  for (const Field field : {&RunConfig::labels, &RunConfig::label_column}) {
    if (!flags.is_given(field) || flags.value(field) == FlagValue(data::kNoLabelFile)) continue;
    if (flags.is_given(&RunConfig::cond) && !flags->cond)
      throw UserError("--{} has no meaning with --cond=false. Leave one of them out.", field.flag_name());
    flags.set(&RunConfig::cond, true);
  }

  if (const auto window = data::window_of(flags->window)) flags.set(&RunConfig::window, window->text());
  if (const auto& name = flags->name) check_name(*name);
  if (const auto& names = flags->metrics) metrics::parse_metrics(*names);  // For its checks.
  if (flags->resume_mode == ResumeMode::kFineTune && !flags->resume) {
    throw UserError("--resume-mode=finetune needs a model to start from. Give it with --resume.");
  }
  return flags;
}

}  // namespace topgan::job
