#include "training/options/unapplied.h"

#include <nlohmann/json.hpp>

#include <set>

#include "io/files.h"
#include "io/json.h"
#include "metrics/metric.h"
#include "training/options/flags_json.h"

namespace topgan::training {
namespace {

using nlohmann::json;

constexpr size_t kMostFieldsNamed = 20;

// The flag of a field such as "/derived/gamma", or nothing.
std::string flag_at(std::string_view pointer) {
  for (const std::string_view section : {"/job/", "/options/", "/derived/"}) {
    if (pointer.starts_with(section)) return std::string(pointer.substr(section.size()));
  }
  return "";
}

// A line for each of the file's fields for which the run has another value, unless `is_excused`.
std::string list_other_values(
    const json& file, const Settings& settings,
    const std::function<bool(const std::string& pointer, const json& value)>& is_excused) {
  const json fields = file.flatten();
  const json in_force = json(settings).flatten();
  const json flags = flags_to_json(settings.flags()).flatten();
  std::vector<std::string> lines;
  for (const auto& [pointer, value] : fields.items()) {
    const std::string flag = flag_at(pointer);
    const json used = flag.empty() ? in_force.value(pointer, json()) : flags.value("/" + flag, json());
    const bool is_emptied = value.is_null() && used.is_null();
    if (value == used || is_emptied || is_excused(pointer, value)) continue;
    std::string name = pointer.substr(1);
    std::ranges::replace(name, '/', '.');
    lines.push_back(concat("\n  ", name, " is ", io::json_text(value), " there, and ",
                           used.is_null() ? "not set" : io::json_text(used), " in this run"));
  }
  if (const size_t count = lines.size(); count > kMostFieldsNamed) {
    lines.resize(kMostFieldsNamed);
    lines.push_back(concat("\n  and ", count - kMostFieldsNamed, " more"));
  }
  return join(lines, "");
}

// The parser would keep the last without a word. In names, `_` stands for `-`.
std::set<std::string> repeated_keys(const std::string& text) {
  std::vector<std::set<std::string>> open_objects;
  std::set<std::string> repeated;
  std::ignore = json::parse(text, [&](int /*depth*/, json::parse_event_t event, json& parsed) {
    if (event == json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == json::parse_event_t::object_end) open_objects.pop_back();
    if (event == json::parse_event_t::key) {
      auto key = parsed.get<std::string>();
      std::ranges::replace(key, '_', '-');
      if (!open_objects.back().insert(key).second) repeated.insert(key);
    }
    return true;
  });
  return repeated;
}

}  // namespace

std::vector<std::string> describe_idle_flags(const Flags& typed, const Settings& settings,
                                             const std::string& metrics, bool on_gpu) {
  using metrics::Features;
  const std::vector<metrics::Metric> chosen = metrics::parse_metrics(metrics);
  const auto uses = [&](Features features) {
    return std::ranges::count(chosen, features, &metrics::Metric::features);
  };
  std::vector<std::string> warnings;
  const auto need = [&](bool is_met, std::initializer_list<const char*> names, const char* what) {
    for (const char* name : names) {
      if (!is_met && typed.value(name) != typed.default_value(name))
        warnings.push_back(concat("Warning: --", name, " has no effect without ", what, "."));
    }
  };
  need(settings.given.is_given("topk"), {"topk-min", "topk-epoch-kimg"}, "--topk");
  need(!chosen.empty(), {"metrics-snap"}, "--metrics");
  need(uses(Features::kDinov2) > 0, {"dinov2"}, "a metric on DINOv2, such as --metrics=kd_dinov2_2k");
  need(uses(Features::kDinov2) + uses(Features::kPixels) < std::ssize(chosen), {"detector"},
       "a metric that uses one, such as --metrics=fid5k");
  need(typed.is_given("resume") || typed.is_given("continue") || typed.get<bool>("auto-resume"),
       {"resume-mode"}, "--resume or --auto-resume");
  need(on_gpu, {"allow-tf32", "nobench"}, "a GPU");
  return warnings;
}

std::vector<std::string> describe_unread_config(const Flags& command_line, const Settings& settings) {
  const auto path = command_line.find<std::string>("config");
  if (!path) return {};
  const std::string text = io::read_file(*path);
  const json file = io::parse_json(text, *path);
  std::vector<std::string> warnings;
  for (const std::string& key : repeated_keys(text))
    warnings.push_back(concat("Warning: ", *path, " has \"", key, "\" more than once. Only one is applied."));
  if (!file.contains("options")) return warnings;

  const std::string lines =
      list_other_values(file, settings, [&](const std::string& pointer, const json& value) {
        const std::string flag = flag_at(pointer);
        if (pointer.starts_with("/options") || command_line.given().contains(flag)) return true;
        if (pointer == "/data_fingerprint") return command_line.is_given("data");
        // An edit to "options" leaves its copy in "job" behind.
        return pointer.starts_with("/job/") && file["options"].value(flag, json()) == value;
      });
  if (!lines.empty()) {
    warnings.push_back(concat("Warning: only \"options\" is read from ", *path,
                              ". These fields are not applied:", lines,
                              "\nTo set a value, put its flag under \"options\", or type it."));
  }
  return warnings;
}

std::vector<std::string> describe_unread_edits(const std::filesystem::path& file, const Settings& saved,
                                               const Settings& settings) {
  if (std::error_code missing; !exists(file, missing)) return {};
  const json written = json(saved).flatten();
  try {
    const std::string lines = list_other_values(io::parse_json(io::read_file(file), file.string()), settings,
                                                [&](const std::string& pointer, const json& value) {
                                                  return written.value(pointer, json()) == value;
                                                });
    if (lines.empty()) return {};
    return {concat("Warning: a run continues with the settings of its snapshot, and ", file.string(),
                   " is only a record. These fields are not applied:", lines,
                   "\nTo change a setting, type its flag; if it changes the training, with --resume.")};
  } catch (const UserError&) {
    return {concat("Warning: ", file.string(), " can't be read, so no edit to it is applied.")};
  }
}

std::vector<std::string> describe_other_computation(const Flags& typed, const Settings& saved) {
  const Flags before = saved.flags();
  std::vector<std::string> lines;
  for (const Flag& flag : train_flags()) {
    const std::string& name = flag.name;
    if (role_of(name) != Role::kExecution || name == "workers" || name == "nhwc") continue;
    const auto value = before.value(name);
    if (typed.is_given(name) && typed.value(name) != value) {
      lines.push_back(concat("  it ran ", value ? "with " + flag_argument(name, *value) : "without --" + name,
                             ", and now gets ", flag_argument(name, typed.given().at(name))));
    } else if (!typed.is_given(name) && saved.given.value(name) != typed.default_value(name)) {
      lines.push_back(concat("  it keeps its ", flag_argument(name, saved.given.given().at(name))));
    }
  }
  if (lines.empty()) return {};
  return {
      concat("\nWarning: this is not a new run. --auto-resume has found an earlier one of the same job:\n",
             join(lines, "\n"), "\nTo compare such settings, give each run its own --name.\n")};
}

}  // namespace topgan::training
