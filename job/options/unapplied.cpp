#include "job/options/unapplied.h"

#include <nlohmann/json.hpp>

#include <set>

#include "io/files.h"
#include "io/json.h"
#include "metrics/metric.h"
#include "records/migrations.h"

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
  const json fields = records::migrate_settings(file).flatten();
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

// The parser would silently keep the last. In names, `_` stands for `-`.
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

Messages describe_idle_flags(const Flags& typed, const Settings& settings, const std::string& metrics,
                             bool on_gpu) {
  using metrics::Features;
  const std::vector<metrics::Metric> chosen = metrics::parse_metrics(metrics);
  const auto uses = [&](Features features) {
    return std::ranges::count(chosen, features, &metrics::Metric::features);
  };
  const Flags flags = settings.flags();
  Messages warnings;
  const auto need = [&](bool is_met, std::initializer_list<std::string_view> names, const char* why) {
    for (const std::string_view name : names) {
      if (!is_met && !typed.is_default(name)) warnings.push_back(warning("--{} {}.", name, why));
    }
  };
  need(flags.is_given(kFlag.topk_gamma),
       {kFlag.topk_min_fraction, kFlag.topk_epoch_kimg, kFlag.topk_selection},
       "has no effect without --topk");
  need(!chosen.empty(), {kFlag.score_ticks}, "has no effect without --metrics");
  need(uses(Features::kDinov2) > 0 || flags[kFlag.vision_aided], {kFlag.dinov2},
       "has no effect without --vision-aided or a metric on DINOv2, such as --metrics=kd_dinov2_2k");
  need(flags[kFlag.vision_aided], {kFlag.vision_interval, kFlag.vision_warmup_kimg},
       "has no effect without --vision-aided");
  need(uses(Features::kResNet) > 0, {kFlag.resnet},
       "has no effect without a metric on a ResNet, such as --metrics=kd_resnet_500");
  need(!flags[kFlag.g_learning_rate] || !flags[kFlag.d_learning_rate], {kFlag.learning_rate},
       "has no effect, because both --glr and --dlr are given");
  need(uses(Features::kDinov2) + uses(Features::kResNet) + uses(Features::kPixels) < std::ssize(chosen),
       {kFlag.detector}, "has no effect without a metric that uses one, such as --metrics=fid5k");
  need(typed[kFlag.resume] || typed[kFlag.continued_folder] || typed[kFlag.auto_resume], {kFlag.resume_mode},
       "has no effect without --resume or --auto-resume");
  constexpr auto kOnlyScales = "only scales the learning rate, since its penalty is off";
  need(flags[kFlag.pl_weight] != 0 || flags[kFlag.g_reg_interval] == 1, {kFlag.g_reg_interval}, kOnlyScales);
  need(flags[kFlag.r1_gamma] != 0 || flags[kFlag.d_reg_interval] == 1, {kFlag.d_reg_interval}, kOnlyScales);
  need(flags[kFlag.r1_gamma] != 0, {kFlag.r2, kFlag.gamma_decay}, "has no effect with --gamma=0");
  need(flags[kFlag.learning_rate_decay] < 1 || flags[kFlag.gamma_decay] < 1, {kFlag.decay_kimg},
       "has no effect without --lrate-decay or --gamma-decay");
  need(flags[kFlag.blur_sigma] > 0, {kFlag.blur_kimg}, "has no effect without --blur-sigma");
  need(typed[kFlag.dry_run], {kFlag.json}, "has no effect without --dry-run");
  need(on_gpu, {kFlag.allow_tf32, kFlag.no_cudnn_benchmark}, "has no effect without a GPU");
  return warnings;
}

Messages describe_unread_config(const Flags& command_line, const Settings& settings) {
  const auto path = command_line[kFlag.config_file];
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
        if (pointer.starts_with("/options") || command_line.given().contains(flag)) return true;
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
    return {
        warning("a run continues with the settings of its snapshot, and {} is only a record. These fields "
                "are not applied:{}\nTo change a setting, type its flag. A flag that changes the training "
                "also needs --resume.",
                file.string(), lines)};
  } catch (const Error&) {
    return {warning("{} can't be read, so no edit to it is applied.", file.string())};
  }
}

Messages describe_other_computation(const Flags& typed, const Settings& saved) {
  const Flags before = saved.flags();
  std::vector<std::string> lines;
  for (const Flag& flag : kFlag.all) {
    const std::string& name = flag.name;
    if (kFlag.roles.at(name) != Role::kExecution || name == kFlag.loader_threads.name ||
        name == kFlag.nhwc.name)
      continue;
    const auto value = before.value(name);
    if (typed.is_given(name) && typed.value(name) != value) {
      lines.push_back(fmt::format("  it ran {}, and now gets {}",
                                  value ? "with " + flag_argument(name, *value) : "without --" + name,
                                  flag_argument(name, typed.value(name).value())));
    } else if (!typed.is_given(name) && !saved.given.is_default(name)) {
      lines.push_back(fmt::format("  it keeps its {}", flag_argument(name, saved.given.value(name).value())));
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
