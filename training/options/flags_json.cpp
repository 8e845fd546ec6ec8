#include "training/options/flags_json.h"

#include <nlohmann/json.hpp>

#include "base/printable.h"
#include "io/files.h"
#include "io/json.h"
#include "metrics/metric.h"
#include "training/options/train_flags.h"

namespace topgan::training {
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
    throw UserError("--", flag.name, " takes a single value.");
  }
  const auto bytes = value[kBytesKey].get<std::vector<uint8_t>>();
  return {bytes.begin(), bytes.end()};
}

void check_name(const std::string& name) {
  if (name.size() <= kLongestName && printable(name) == name && name.find('/') == std::string::npos) return;
  throw UserError("--name ends a folder's name, so it takes up to ", kLongestName,
                  " bytes of UTF-8, without a / or a control character.");
}

Flags read_config(const std::string& path) {
  const std::string text = io::read_file(path, kMaxConfigBytes + 1);
  if (text.size() > kMaxConfigBytes) {
    throw UserError(path, " is larger than 1 MiB, so it can't be a list of flags. Check --config.");
  }
  const nlohmann::json json = io::parse_json(text, path);
  try {
    Flags flags = flags_from_json(json.contains("options") ? json["options"] : json);
    if (flags.is_given("config")) throw UserError("One --config file can't name another.");
    return flags;
  } catch (const UserError& error) {
    throw UserError("In ", path, ": ", error.what());
  }
}

}  // namespace

nlohmann::json flags_to_json(const Flags& flags) {
  nlohmann::json object = nlohmann::json::object();
  for (const auto& [name, value] : flags.given()) {
    nlohmann::json& entry = object[name];
    std::visit([&](const auto& typed) { entry = typed; }, value);
    if (const auto* text = std::get_if<std::string>(&value); text != nullptr && !is_utf8(*text))
      entry = {{kBytesKey, std::vector<uint8_t>(text->begin(), text->end())}};
  }
  return object;
}

Flags flags_from_json(const nlohmann::json& object) {
  if (!object.is_object()) throw UserError(R"(Flags must be a JSON object, such as {"batch": 16}.)");
  Flags flags = no_flags();
  for (const auto& [name, value] : object.items()) {
    if (!value.is_null()) flags.set(name, text_of(flags.describe(name), value));
  }
  return flags;
}

Flags complete_flags(const Flags& command_line) {
  const auto config = command_line.find<std::string>("config");
  Flags flags = config ? read_config(*config) : no_flags();
  flags.override_with(command_line);
  flags.erase("config");
  if (flags.find<std::string>("resume") == "noresume") flags.erase("resume");

  if (const auto name = flags.find<std::string>("name")) check_name(*name);
  if (const auto names = flags.find<std::string>("metrics"))
    metrics::parse_metrics(*names);  // For its checks.
  if (flags.find<std::string>("resume-mode") == "finetune" && !flags.is_given("resume")) {
    throw UserError("--resume-mode=finetune needs a model to start from. Give it with --resume.");
  }
  return flags;
}

}  // namespace topgan::training
