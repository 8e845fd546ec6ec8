#include "job/options/train_flags.h"

#include <nlohmann/json.hpp>

#include "base/invocation.h"
#include "base/printable.h"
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

// The Python trainers save the arguments of their classes under the name of a run's record here.
void refuse_python_options(const nlohmann::json& json, const std::string& path) {
  if (!json.contains("G_kwargs") && !json.contains("D_kwargs") && !json.contains("G_args")) return;
  throw UserError(
      "{} is from the Python trainer. It holds the arguments of Python classes, and --config takes flags. "
      "Leave out --config, and type the flags that train.py was given, such as --cfg, --batch and --gamma. "
      "To "
      "start from that run's weights, add --resume with its last .pkl. See docs/from-python.md.",
      path);
}

Flags read_config(const std::string& path) {
  const std::string text = io::read_file(path, kMaxConfigBytes + 1);
  if (text.size() > kMaxConfigBytes) {
    throw UserError("{} is larger than 1 MiB, so it can't be a list of flags. Check --config.", path);
  }
  const nlohmann::json json = io::parse_json(text, path);
  refuse_python_options(json, path);
  try {
    Flags flags = flags_from_json(json.contains("options") ? json["options"] : json);
    if (flags[kFlag.config_file]) throw UserError("One --config file can't name another.");
    return flags;
  } catch (const Error& error) {
    rethrow_as(error, "In {}: {}", path, error.what());
  }
}

}  // namespace

FlagTable::FlagTable() = default;

const FlagTable kFlag;

Flags merged(Flags bottom, const Flags& top) {
  bottom.override_with(top);
  return bottom;
}

Flags without(Flags flags, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) flags.erase(name);
  return flags;
}

Flags with_roles(Flags flags, std::initializer_list<Role> roles) {
  for (const auto& [name, role] : kFlag.roles) {
    if (std::ranges::count(roles, role) == 0) flags.erase(name);
  }
  return flags;
}

Flags inheritable(const Flags& flags) {
  return with_roles(flags, {Role::kFiles, Role::kJob, Role::kLength, Role::kLogging, Role::kExecution});
}

Flags job_of(const Flags& typed) {
  Flags job = with_roles(typed, {Role::kJob});
  if (const auto resume = typed[kFlag.resume]) {
    job.set_value(kFlag.resume, *resume);
    if (asks_to_fine_tune(typed)) job.set(kFlag.resume_mode, "finetune");
    return job;
  }
  // Typing a default changes nothing here, as there is no stored value for it to override. But without --cfg,
  // the recipe's settings have no default before the data is known.
  const Flags defaults = listed_settings(typed[kFlag.preset]);
  const Flags of_recipe = typed.is_given(kFlag.preset) ? no_flags() : listed_settings(kLimitedDataPreset);
  const Flags none = no_flags();
  for (const Flag& flag : kFlag.all) {
    const bool has_default =
        none.value(flag.name) && flag.name != kFlag.preset.name && !of_recipe.is_given(flag.name);
    if (has_default && job.value(flag.name) == defaults.value(flag.name)) job.erase(flag.name);
  }
  return job;
}

std::vector<std::string> differences(const Flags& before, const Flags& after) {
  std::vector<std::string> lines;
  for (const Flag& flag : kFlag.all) {
    const auto text_in = [&](const Flags& flags) {
      return flag_text(flags.value(flag.name).value_or("not given"));
    };
    if (before.value(flag.name) != after.value(flag.name))
      lines.push_back(fmt::format("--{}: {} -> {}", flag.name, text_in(before), text_in(after)));
  }
  return lines;
}

std::string command_text(const std::string& program, const Flags& flags) {
  std::vector<std::string> words = {program};
  const auto& given = flags.given();
  for (const Flag& flag : kFlag.all) {
    const auto found = given.find(flag.name);
    if (found == given.end()) continue;
    const bool stands_alone = found->second == FlagValue(true);
    words.push_back(
        fmt::format("--{}{}", flag.name, stands_alone ? "" : "=" + shell_word(flag_text(found->second))));
  }
  return join(words, " ");
}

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
  const auto config = command_line[kFlag.config_file];
  Flags flags =
      without(merged(config ? read_config(*config) : no_flags(), command_line), {kFlag.config_file});
  if (flags[kFlag.resume] == "noresume") flags.erase(kFlag.resume);

  for (const auto& key : {kFlag.labels, kFlag.label_column}) {
    if (flags[key].value_or(data::kNoLabelFile) == data::kNoLabelFile) continue;
    if (flags.is_given(kFlag.cond) && !flags[kFlag.cond])
      throw UserError("--{} has no meaning with --cond=false. Leave one of them out.", key.name);
    flags.set_value(kFlag.cond, true);
  }

  if (const auto window = data::window_of(flags[kFlag.window])) flags.set_value(kFlag.window, window->text());
  if (const auto name = flags[kFlag.name]) check_name(*name);
  if (const auto names = flags[kFlag.metrics]) metrics::parse_metrics(*names);  // For its checks.
  if (asks_to_fine_tune(flags) && !flags[kFlag.resume]) {
    throw UserError("--resume-mode=finetune needs a model to start from. Give it with --resume.");
  }
  return flags;
}

}  // namespace topgan::job
