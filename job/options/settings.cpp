#include "job/options/settings.h"

#include <nlohmann/json.hpp>

#include <filesystem>

#include "data/label_file.h"
#include "job/migrations/migrations.h"
#include "job/options/flags_json.h"
#include "job/options/presets.h"
#include "job/options/private_paths.h"
#include "networks/precision.h"

namespace topgan::job {
namespace {

constexpr int64_t kHalfResolutions = 4;
constexpr double kConvClamp = 256;
constexpr double kTopkEpochsPerRun = 100;
constexpr double kFineTuningTopkEpochKimg = 10;

// They tell how one command starts, and say nothing about its run.
void keep_lasting_flags(TrainFlags& flags) {
  flags.erase(
      {&RunConfig::auto_resume, &RunConfig::continued_folder, &RunConfig::dry_run, &RunConfig::download});
  make_paths_absolute(flags);
}

// The old preset's go, and the new one's lie under those that were typed.
void change_preset_flags(TrainFlags& inherited, const TrainFlags& typed) {
  const TrainFlags old = preset_flags(inherited);
  for (const FlagRow& row : flag_table()) {
    if (old.is_given(row.field) && old.value(row.field) == inherited.value(row.field))
      inherited.erase({row.field});
  }
  TrainFlags changed = preset_flags(typed);
  changed.override_with(inherited);
  inherited = changed;
}

// The flags that go with some values of --aug only.
std::vector<Field> unsuited_to(AugmentationMode mode) {
  std::vector<Field> fields;
  if (mode == AugmentationMode::kNone) fields.emplace_back(&RunConfig::augment_pipeline);
  if (mode != AugmentationMode::kFixed) fields.emplace_back(&RunConfig::fixed_p);
  if (mode != AugmentationMode::kAda)
    fields.insert(fields.end(), {&RunConfig::ada_target, &RunConfig::ada_kimg, &RunConfig::ada_initial_p,
                                 &RunConfig::ada_max_p});
  return fields;
}

void check_augmentation(const TrainFlags& flags) {
  for (const Field field : unsuited_to(flags->augmentation)) {
    if (flags.is_default(field)) continue;
    throw UserError("--{} has no meaning with --aug={}. Leave it out, or use --aug={}.", field.flag_name(),
                    flag_text(flags.value(&RunConfig::augmentation).value()),
                    field == &RunConfig::fixed_p ? "fixed" : "ada");
  }
  if (flags->augmentation == AugmentationMode::kFixed && !flags->fixed_p)
    throw UserError("--aug=fixed needs a strength, such as --p=0.3.");
  if (flags->ada_initial_p > flags->ada_max_p)
    throw UserError("--initstrength is above --p-max={}. Lower it, or raise --p-max.", flags->ada_max_p);
}

void derive_flags(Settings& settings, const Preset& preset) {
  const auto fill = [&](Field field, const FlagValue& value) {
    if (!settings.flags().is_given(field)) settings.derived.set(field, value);
  };
  const bool is_open_ended = settings.fine_tuning && !settings.given->total_kimg;
  fill(&RunConfig::total_kimg, preset.kimg);
  fill(&RunConfig::batch, preset.batch);
  fill(&RunConfig::mbstd_group, preset.mbstd_group);
  fill(&RunConfig::learning_rate, preset.learning_rate);
  fill(&RunConfig::r1_gamma, preset.r1_gamma);
  fill(&RunConfig::ema_kimg, preset.ema_kimg);
  fill(&RunConfig::topk_epoch_kimg,
       is_open_ended ? kFineTuningTopkEpochKimg : settings.flags()->total_kimg.value() / kTopkEpochsPerRun);
}

// TF32 keeps as many digits as the half-precision blocks do. A continued run never starts to use it by
// itself.
void derive_tf32(Settings& settings, const Circumstances& circumstances) {
  if (!circumstances.on_gpu) return;
  if (precision(*settings.given, /*on_gpu=*/true) == "fp32") {
    settings.derived.erase({&RunConfig::allow_tf32});
  } else if (!circumstances.continues && circumstances.has_tf32 &&
             !settings.given.is_given(&RunConfig::allow_tf32)) {
    settings.derived.set(&RunConfig::allow_tf32, true);
  }
}

networks::Architecture new_architecture(const TrainFlags& flags, const Preset& preset) {
  networks::Architecture architecture;
  architecture.generator.mapping.layers = flags->mapping_layers.value_or(preset.map_depth);
  architecture.generator.z_dim = flags->z_dim.value_or(architecture.generator.z_dim);
  architecture.generator.w_dim = flags->w_dim.value_or(architecture.generator.w_dim);
  if (preset.is_cifar_tuned) architecture.discriminator.blocks.topology = networks::Topology::kOrig;
  for (auto* blocks : {&architecture.generator.blocks, &architecture.discriminator.blocks}) {
    blocks->channel_base = flags->channel_base.value_or(preset.channel_base);
    blocks->channel_max = flags->channel_max.value_or(blocks->channel_max);
    blocks->half_resolutions = kHalfResolutions;
    blocks->conv_clamp = kConvClamp;
  }
  return architecture;
}

void check_architecture(const TrainFlags& flags, const networks::Architecture& architecture) {
  const networks::GeneratorSpec& generator = architecture.generator;
  const auto check = [&](std::optional<int64_t> RunConfig::* member, int64_t actual) {
    const int64_t wanted = ((*flags).*member).value_or(actual);
    if (wanted == actual) return;
    throw UserError("--{}={} contradicts the resumed model, which has {}. Leave the flag out.",
                    Field(member).flag_name(), wanted, actual);
  };
  check(&RunConfig::channel_base, generator.blocks.channel_base);
  check(&RunConfig::channel_max, generator.blocks.channel_max);
  check(&RunConfig::mapping_layers, generator.mapping.layers);
  check(&RunConfig::z_dim, generator.z_dim);
  check(&RunConfig::w_dim, generator.w_dim);
  const int64_t resolution = architecture.image.resolution;
  if (generator.blocks.channels(resolution) < 1) {
    throw UserError(
        "A channel base of {} leaves no channels at {}. Use a lower --resolution, or a new model with "
        "--cbase={} or so.",
        generator.blocks.channel_base, architecture.image.size().text(), 16 * resolution);
  }
}

// These settings change no tensor, so they may differ from a resumed model's.
void fit_precision(networks::Architecture& architecture, const TrainFlags& flags, bool on_gpu) {
  const bool wants_half = precision(*flags, on_gpu) != "fp32";
  const bool plain = flags->fp32;
  if (plain && wants_half)
    throw UserError("--fp32 contradicts --precision. Use --fp32=0 or --precision=fp32.");
  for (auto* blocks : {&architecture.generator.blocks, &architecture.discriminator.blocks}) {
    if (plain) {
      blocks->half_resolutions = 0;
      blocks->conv_clamp.reset();
    } else if (wants_half && blocks->half_resolutions == 0) {
      blocks->half_resolutions = kHalfResolutions;
      blocks->conv_clamp = blocks->conv_clamp.value_or(kConvClamp);
    }
  }
}

}  // namespace

void make_paths_absolute(TrainFlags& flags) {
  const auto make_absolute = [&](Field field, const std::optional<std::string>& path) {
    if (path) flags.set(field, std::filesystem::absolute(*path).string());
  };
  make_absolute(&RunConfig::data, flags->data);
  if (flags->labels != data::kNoLabelFile) make_absolute(&RunConfig::labels, flags->labels);
  make_absolute(&RunConfig::outdir, flags->outdir);
  make_absolute(&RunConfig::cache_dir, flags->cache_dir);
  // These may be a URL or a name instead.
  const auto make_absolute_if_path = [&](Field field, const std::optional<std::string>& source) {
    if (std::error_code absent; source && flags.is_given(field) && std::filesystem::exists(*source, absent))
      make_absolute(field, source);
  };
  make_absolute_if_path(&RunConfig::detector, flags->detector);
  make_absolute_if_path(&RunConfig::dinov2, flags->dinov2);
  make_absolute_if_path(&RunConfig::resnet, flags->resnet);
}

TrainFlags Settings::flags() const {
  TrainFlags all = derived;
  all.override_with(given);
  return all;
}

void to_json(nlohmann::json& json, const Settings& settings) {
  json = {{"job", flags_to_json(settings.job)},         {"options", flags_to_json(settings.given)},
          {"derived", flags_to_json(settings.derived)}, {"architecture", settings.architecture},
          {"fine_tuning", settings.fine_tuning},        {"data_fingerprint", settings.data_fingerprint}};
  if (!settings.backbone_checksum.empty()) json["backbone_checksum"] = settings.backbone_checksum;
  if (!settings.start_checksum.empty()) json["start_checksum"] = settings.start_checksum;
  if (!settings.class_names.empty()) json["class_names"] = settings.class_names;
  if (settings.unseeded_grids_kimg) json["unseeded_grids_kimg"] = *settings.unseeded_grids_kimg;
  json[kSettingsVersionKey] = kSettingsVersion;
}

void from_json(const nlohmann::json& stored, Settings& settings) {
  const nlohmann::json json = migrate_settings(stored);
  settings.job = flags_from_json(json.at("job"));
  settings.given = flags_from_json(json.at("options"));
  settings.derived = flags_from_json(json.at("derived"));
  json.at("architecture").get_to(settings.architecture);
  json.at("fine_tuning").get_to(settings.fine_tuning);
  json.at("data_fingerprint").get_to(settings.data_fingerprint);
  settings.backbone_checksum = json.value("backbone_checksum", "");
  settings.start_checksum = json.value("start_checksum", "");
  settings.class_names = json.value("class_names", std::vector<std::string>());
  if (json.contains("unseeded_grids_kimg"))
    settings.unseeded_grids_kimg = json["unseeded_grids_kimg"].get<double>();
}

Settings new_settings(const TrainFlags& typed, const std::optional<networks::Architecture>& fine_tuned) {
  Settings settings{.job = job_of(typed), .fine_tuning = fine_tuned.has_value()};
  if (!typed->data) settings.given = demo_flags();
  if (fine_tuned) {
    settings.architecture = *fine_tuned;
    settings.given.erase({&RunConfig::channel_base, &RunConfig::channel_max, &RunConfig::mapping_layers});
  }
  settings.given.override_with(preset_flags(typed));
  settings.given.override_with(typed);
  keep_lasting_flags(settings.given);
  return settings;
}

Settings continued_settings(const TrainFlags& typed, const Settings& earlier) {
  Settings settings = earlier;
  settings.job = job_of(typed);
  settings.given = earlier.given.inheritable();
  settings.given.erase({&RunConfig::kept_snapshots});  // Only the command at hand may delete snapshots.
  const auto changes = [&](Field field) {
    return typed.is_given(field) && typed.value(field) != earlier.flags().value(field);
  };

  // What followed from a flag that now changes would stand in its way.
  if (changes(&RunConfig::preset)) {
    settings.derived.erase({&RunConfig::batch, &RunConfig::mbstd_group, &RunConfig::learning_rate,
                            &RunConfig::r1_gamma, &RunConfig::ema_kimg});
    change_preset_flags(settings.given, typed);
  }
  if (changes(&RunConfig::batch)) settings.derived.erase({&RunConfig::mbstd_group});
  if (typed->labels == data::kNoLabelFile)
    settings.given.erase({&RunConfig::label_column, &RunConfig::labels_encoding});
  if (typed->data) move_labels_with_data(settings.given, *typed->data);
  if (changes(&RunConfig::augmentation)) {
    for (const Field field : unsuited_to(typed->augmentation)) settings.given.erase({field});
  }

  settings.given.override_with(typed);
  check_paths_known(settings.given);
  keep_lasting_flags(settings.given);
  return settings;
}

void settle(Settings& settings, const Circumstances& circumstances) {
  check_augmentation(settings.given);
  const Preset preset = choose_preset(settings.flags(), circumstances.image, circumstances.processes);
  derive_flags(settings, preset);
  derive_tf32(settings, circumstances);

  const bool has_model = settings.architecture.image.resolution > 0;
  if (!has_model) settings.architecture = new_architecture(settings.given, preset);
  settings.architecture.image = circumstances.image;
  check_architecture(settings.given, settings.architecture);
  fit_precision(settings.architecture, settings.given, circumstances.on_gpu);
}

std::string precision(const RunConfig& config, bool on_gpu) {
  return config.precision.value_or(networks::default_precision(on_gpu && !config.fp32));
}

}  // namespace topgan::job
