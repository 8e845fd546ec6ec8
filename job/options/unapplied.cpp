#include "job/options/unapplied.h"

#include <nlohmann/json.hpp>

#include <set>

#include "io/files.h"
#include "io/json.h"
#include "job/migrations/migrations.h"
#include "job/options/flags_json.h"
#include "metrics/metric.h"

namespace topgan::job {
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
  const json fields = migrate_settings(file).flatten();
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
    lines.push_back(fmt::format("\n  {} is {} there, and {} in this run", name, io::json_text(value),
                                used.is_null() ? "not set" : io::json_text(used)));
  }
  if (const size_t count = lines.size(); count > kMostFieldsNamed) {
    lines.resize(kMostFieldsNamed);
    lines.push_back(fmt::format("\n  and {} more", count - kMostFieldsNamed));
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

Messages describe_idle_flags(const TrainFlags& typed, const Settings& settings, const std::string& metrics,
                             bool on_gpu) {
  using metrics::Features;
  const std::vector<metrics::Metric> chosen = metrics::parse_metrics(metrics);
  const auto uses = [&](Features features) {
    return std::ranges::count(chosen, features, &metrics::Metric::features);
  };
  const TrainFlags flags = settings.flags();
  Messages warnings;
  const auto need = [&](bool is_met, std::initializer_list<Field> fields, const char* what) {
    for (const Field field : fields) {
      if (!is_met && !typed.is_default(field))
        warnings.push_back(warning("--{} has no effect without {}.", field.flag_name(), what));
    }
  };
  need(settings.given->topk_gamma.has_value(),
       {&RunConfig::topk_min_fraction, &RunConfig::topk_epoch_kimg, &RunConfig::topk_selection}, "--topk");
  need(!chosen.empty(), {&RunConfig::score_ticks}, "--metrics");
  need(uses(Features::kDinov2) > 0 || flags->vision_aided, {&RunConfig::dinov2},
       "--vision-aided or a metric on DINOv2, such as --metrics=kd_dinov2_2k");
  need(uses(Features::kResNet) > 0, {&RunConfig::resnet},
       "a metric on a ResNet, such as --metrics=kd_resnet_500");
  need(!flags->g_learning_rate || !flags->d_learning_rate, {&RunConfig::learning_rate},
       "a network that lacks a rate of its own");
  need(uses(Features::kDinov2) + uses(Features::kResNet) + uses(Features::kPixels) < std::ssize(chosen),
       {&RunConfig::detector}, "a metric that uses one, such as --metrics=fid5k");
  need(typed->resume || typed->continued_folder || typed->auto_resume, {&RunConfig::resume_mode},
       "--resume or --auto-resume");
  for (const auto& [is_off, field] : {std::pair(flags->pl_weight == 0, Field(&RunConfig::g_reg_interval)),
                                      std::pair(flags->r1_gamma == 0, Field(&RunConfig::d_reg_interval))}) {
    if (is_off && !typed.is_default(field))
      warnings.push_back(
          warning("--{} only scales the learning rate, since its penalty is off.", field.flag_name()));
  }
  need(on_gpu, {&RunConfig::allow_tf32, &RunConfig::no_cudnn_benchmark}, "a GPU");
  return warnings;
}

Messages describe_unread_config(const TrainFlags& command_line, const Settings& settings) {
  const auto& path = command_line->config_file;
  if (!path) return {};
  const std::string text = io::read_file(*path);
  const json file = io::parse_json(text, *path);
  Messages warnings;
  for (const std::string& key : repeated_keys(text))
    warnings.push_back(warning("{} has \"{}\" more than once. Only one is applied.", *path, key));
  if (!file.contains("options")) return warnings;

  const std::string lines =
      list_other_values(file, settings, [&](const std::string& pointer, const json& value) {
        const std::string flag = flag_at(pointer);
        if (pointer.starts_with("/options") || command_line.by_name().given().contains(flag)) return true;
        // These only say what that run found or did.
        if (pointer == "/data_fingerprint" || pointer == "/start_checksum" ||
            pointer == "/unseeded_grids_kimg" || pointer.starts_with("/class_names/"))
          return true;
        // An edit to "options" leaves its copy in "job" behind.
        return pointer.starts_with("/job/") && file["options"].value(flag, json()) == value;
      });
  if (!lines.empty()) {
    warnings.push_back(
        warning("only \"options\" is read from {}. These fields are not applied:{}\nTo set a "
                "value, put its flag under \"options\", or type it.",
                *path, lines));
  }
  return warnings;
}

Messages describe_unread_edits(const std::filesystem::path& file, const Settings& saved,
                               const Settings& settings) {
  if (std::error_code missing; !exists(file, missing)) return {};
  const json written = json(saved).flatten();
  try {
    const std::string lines = list_other_values(io::parse_json(io::read_file(file), file.string()), settings,
                                                [&](const std::string& pointer, const json& value) {
                                                  return written.value(pointer, json()) == value;
                                                });
    if (lines.empty()) return {};
    return {warning(
        "a run continues with the settings of its snapshot, and {} is only a record. These fields "
        "are not applied:{}\nTo change a setting, type its flag; if it changes the training, with --resume.",
        file.string(), lines)};
  } catch (const Error&) {
    return {warning("{} can't be read, so no edit to it is applied.", file.string())};
  }
}

Messages describe_other_computation(const TrainFlags& typed, const Settings& saved) {
  const TrainFlags before = saved.flags();
  std::vector<std::string> lines;
  for (const FlagRow& row : flag_table()) {
    const Field field = row.field;
    if (row.role != Role::kExecution || field == &RunConfig::loader_threads || field == &RunConfig::nhwc)
      continue;
    const std::string& name = row.flag.name;
    const auto value = before.value(field);
    if (typed.is_given(field) && typed.value(field) != value) {
      lines.push_back(fmt::format("  it ran {}, and now gets {}",
                                  value ? "with " + flag_argument(name, *value) : "without --" + name,
                                  flag_argument(name, typed.value(field).value())));
    } else if (!typed.is_given(field) && !saved.given.is_default(field)) {
      lines.push_back(
          fmt::format("  it keeps its {}", flag_argument(name, saved.given.value(field).value())));
    }
  }
  if (lines.empty()) return {};
  // Between empty lines, to stand out.
  return {note(""),
          warning("this is not a new run. --auto-resume has found an earlier one of the same job:\n{}\nTo "
                  "compare such settings, give each run its own --name.",
                  join(lines, "\n")),
          note("")};
}

}  // namespace topgan::job
