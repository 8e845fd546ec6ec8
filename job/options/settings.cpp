#include "job/options/settings.h"

#include <nlohmann/json.hpp>

#include <bit>
#include <filesystem>

#include "job/options/default_recipe.h"
#include "job/options/private_paths.h"
#include "networks/architecture/factory.h"
#include "records/migrations.h"

namespace topgan::job {
namespace {

constexpr int64_t kHalfResolutions = 4;
constexpr double kConvClamp = 256;
constexpr double kTopkEpochsPerRun = 100;
constexpr double kFineTuningTopkEpochKimg = 10;

// Drops the flags that only tell how one command starts.
Flags lasting_flags(const Flags& flags) {
  Flags lasting =
      without(flags, {kFlag.auto_resume, kFlag.continued_folder, kFlag.dry_run, kFlag.download, kFlag.json});
  make_paths_absolute(lasting);
  return lasting;
}

// The flags that go only with other values of --aug.
std::vector<std::string_view> unsuited_to(AugmentationMode mode) {
  if (mode == AugmentationMode::kAda) return {kFlag.fixed_p};
  if (mode == AugmentationMode::kFixed)
    return {kFlag.ada_target, kFlag.ada_kimg, kFlag.ada_initial_p, kFlag.ada_max_p};
  return {kFlag.augment_pipeline, kFlag.fixed_p,       kFlag.ada_target,
          kFlag.ada_kimg,         kFlag.ada_initial_p, kFlag.ada_max_p};
}

void check_augmentation(const Flags& flags) {
  for (const std::string_view name : unsuited_to(flags[kFlag.augmentation])) {
    if (flags.is_default(name)) continue;
    throw UserError("--{} has no meaning with --aug={}. Leave it out, or use --aug={}.", name,
                    flags.get<std::string>(kFlag.augmentation), name == kFlag.fixed_p.name ? "fixed" : "ada");
  }
  if (flags[kFlag.ada_initial_p] > flags[kFlag.ada_max_p])
    throw UserError("--initstrength is above --p-max={}. Lower it, or raise --p-max.",
                    flags[kFlag.ada_max_p]);
}

void derive_missing(Settings& settings, const Flags& values) {
  for (const auto& [name, value] : values.given()) {
    if (!settings.flags().is_given(name)) settings.derived.set_value(name, value);
  }
}

void derive_flags(Settings& settings, const Flags& preset) {
  const bool is_open_ended =
      settings.fine_tuning && settings.given[kFlag.data] && !settings.flags().is_given(kFlag.total_kimg);
  // The architecture records the networks, and the micro-batch depends on the machine.
  derive_missing(settings, without(preset, {kFlag.channel_base, kFlag.channel_max, kFlag.mapping_layers,
                                            kFlag.d_topology, kFlag.batch_gpu}));
  const Flags flags = settings.flags();
  if (!flags[kFlag.decay_kimg] && (flags[kFlag.learning_rate_decay] < 1 || flags[kFlag.gamma_decay] < 1))
    settings.derived.set_value(kFlag.decay_kimg, flags[kFlag.total_kimg]);
  if (flags.is_given(kFlag.topk_epoch_kimg)) return;
  settings.derived.set_value(kFlag.topk_epoch_kimg, is_open_ended
                                                        ? kFineTuningTopkEpochKimg
                                                        : flags[kFlag.total_kimg] / kTopkEpochsPerRun);
}

// TF32 keeps as many digits as the half-precision blocks do. A continued run never starts to use it by
// itself.
void derive_tf32(Settings& settings, const launch::Placement& placement, bool continues) {
  if (placement.gpus == 0) return;
  if (precision(settings.given, /*on_gpu=*/true) == "fp32") {
    settings.derived.erase(kFlag.allow_tf32);
  } else if (!continues && placement.gpu.has_tf32 && !settings.given.is_given(kFlag.allow_tf32)) {
    settings.derived.set_value(kFlag.allow_tf32, true);
  }
}

// Calls `visit` with each flag that sizes the generator, the field that it sets, and the factor between them.
void for_network_flags(auto& architecture, const auto& visit) {
  auto& generator = architecture.generator;
  const int64_t factor =
      std::visit([](const auto& spec) { return spec.width_factor(); }, architecture.synthesis);
  visit(kFlag.channel_base, generator.convolutions.channel_base, factor);
  visit(kFlag.channel_max, generator.convolutions.channel_max, factor);
  visit(kFlag.mapping_layers, generator.mapping.layers, 1);
  visit(kFlag.z_dim, generator.z_dim, 1);
  visit(kFlag.w_dim, generator.w_dim, 1);
}

networks::Architecture new_architecture(const Flags& flags) {
  networks::Architecture architecture;
  if (const auto name = flags[kFlag.generator])
    architecture.synthesis = *std::ranges::find(networks::kNamedSyntheses, *name, networks::name_of);
  architecture.generator.w_avg_beta =
      std::visit([](const auto& spec) { return spec.kWAvgBeta; }, architecture.synthesis);
  networks::ConvolutionsSpec& convolutions = architecture.discriminator.convolutions;
  convolutions = {flags.get<int64_t>(kFlag.channel_base),
                  flags[kFlag.channel_max].value_or(convolutions.channel_max), kHalfResolutions, kConvClamp};
  architecture.generator.convolutions = convolutions;
  for_network_flags(architecture, [&](const auto& key, int64_t& field, int64_t factor) {
    field = factor * flags[key].value_or(field);
  });
  if (const auto name = flags[kFlag.d_topology])
    architecture.discriminator.topology = networks::stylegan2::topology_named(*name).value();
  return architecture;
}

// A preset of StyleGAN3 names a generator too.
void check_generator(const Flags& flags, const networks::Architecture& model) {
  const std::string actual = networks::name_of(model.synthesis);
  const bool is_by_preset = !flags[kFlag.generator] && flags[kFlag.preset].starts_with("stylegan3");
  const std::string wanted = is_by_preset ? flags[kFlag.preset] : flags[kFlag.generator].value_or(actual);
  if (wanted == actual) return;
  throw UserError("--{}={} contradicts the resumed model, which is a {}. Leave the flag out.",
                  is_by_preset ? "cfg" : "generator", wanted, actual);
}

void check_architecture(const Flags& flags, const networks::Architecture& architecture) {
  const auto check = [&](const auto& key, const auto& actual) {
    if (const auto wanted = flags[key]; wanted && *wanted != actual) {
      throw UserError("--{}={} contradicts the resumed model, which has {}. Leave the flag out.", key.name,
                      *wanted, actual);
    }
  };
  for_network_flags(architecture,
                    [&](const auto& key, int64_t field, int64_t factor) { check(key, field / factor); });
  check(kFlag.d_topology, name_of(architecture.discriminator.topology));
  try {
    networks::make_generator(architecture, networks::shapes_only());
    networks::make_discriminator(architecture, networks::shapes_only());
  } catch (const Error& error) {
    rethrow_as(
        error,
        "This network can't be built: {}. Use another --resolution, or a new model with a higher --cbase.",
        error.what());
  }
}

// These settings change no tensor, so they may differ from a resumed model's.
void fit_precision(networks::Architecture& architecture, const Flags& flags,
                   const launch::Placement& placement, bool continues) {
  const bool wants_half = precision(flags, placement.gpus > 0) != "fp32";
  // Without TF32, the float32 blocks of a large network would take longer than all the others.
  const bool widens_half = wants_half && !continues && placement.gpus > 0 && !placement.gpu.has_tf32;
  const auto blocks_from_32 =
      static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(architecture.image.size.longer_side()) / 32));
  const bool plain = flags[kFlag.fp32];
  if (plain && wants_half)
    throw UserError("--fp32 contradicts --precision. Use --fp32=0 or --precision=fp32.");
  for (auto* spec : {&architecture.generator.convolutions, &architecture.discriminator.convolutions}) {
    if (plain) {
      spec->half_resolutions = 0;
      spec->conv_clamp.reset();
    } else if (wants_half && spec->half_resolutions == 0) {
      spec->half_resolutions = kHalfResolutions;
      spec->conv_clamp = spec->conv_clamp.value_or(kConvClamp);
    }
    if (widens_half) spec->half_resolutions = std::max(spec->half_resolutions, blocks_from_32);
  }
}

}  // namespace

void make_paths_absolute(Flags& flags) {
  for (const std::string_view name :
       std::initializer_list<std::string_view>{kFlag.data, kFlag.labels, kFlag.outdir, kFlag.cache_dir}) {
    const auto path = flags.find<std::string>(name);
    if (path && (name != kFlag.labels.name || path != data::kNoLabelFile))
      flags.set_value(name, std::filesystem::absolute(*path).string());
  }
  // These may be a URL or a name instead.
  for (const std::string_view name :
       std::initializer_list<std::string_view>{kFlag.detector, kFlag.dinov2, kFlag.resnet}) {
    if (std::error_code absent;
        flags.is_given(name) && std::filesystem::exists(flags.get<std::string>(name), absent))
      flags.set_value(name, std::filesystem::absolute(flags.get<std::string>(name)).string());
  }
}

void to_json(nlohmann::json& json, const Settings& settings) {
  json = {{"job", flags_to_json(settings.job)},         {"options", flags_to_json(settings.given)},
          {"derived", flags_to_json(settings.derived)}, {"architecture", settings.architecture},
          {"fine_tuning", settings.fine_tuning},        {"data_fingerprint", settings.data_fingerprint}};
  if (!settings.backbone_checksum.empty()) json["backbone_checksum"] = settings.backbone_checksum;
  if (!settings.start_checksum.empty()) json["start_checksum"] = settings.start_checksum;
  if (!settings.class_names.empty()) json["class_names"] = settings.class_names;
  if (settings.unseeded_grids_kimg) json["unseeded_grids_kimg"] = *settings.unseeded_grids_kimg;
  json[records::kSettingsVersionKey] = records::kSettingsVersion;
}

void from_json(const nlohmann::json& stored, Settings& settings) {
  const nlohmann::json json = records::migrate_settings(stored);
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

Settings new_settings(const Flags& typed, const std::optional<networks::Architecture>& fine_tuned) {
  Settings settings;
  settings.job = job_of(typed);
  settings.given = lasting_flags(typed);
  settings.fine_tuning = fine_tuned.has_value();
  if (fine_tuned) settings.architecture = *fine_tuned;
  return settings;
}

Settings continued_settings(const Flags& typed, const Settings& earlier) {
  Settings settings = earlier;
  settings.job = job_of(typed);
  // Only the command that has --keep may delete snapshots.
  Flags inherited = without(inheritable(earlier.given), {kFlag.kept_snapshots});
  const auto changes = [&](std::string_view name) {
    return typed.is_given(name) && typed.value(name) != earlier.flags().value(name);
  };

  // Values that followed from a flag are dropped when it changes. A new preset keeps the run's length.
  if (changes(kFlag.preset)) {
    settings.derived = no_flags();
    for (const std::string_view name : std::initializer_list<std::string_view>{
             kFlag.total_kimg, kFlag.topk_epoch_kimg, kFlag.decay_kimg, kFlag.window, kFlag.allow_tf32}) {
      if (earlier.derived.is_given(name))
        settings.derived.set_value(name, earlier.derived.value(name).value());
    }
  }
  if (changes(kFlag.learning_rate)) settings.derived.erase(kFlag.d_learning_rate);
  if (changes(kFlag.batch)) settings.derived.erase(kFlag.mbstd_group);
  if (changes(kFlag.augmentation)) {
    for (const std::string_view name : unsuited_to(typed[kFlag.augmentation])) inherited.erase(name);
    settings.derived.erase(kFlag.fixed_p);
  }
  if (typed[kFlag.labels] == data::kNoLabelFile)
    inherited = without(inherited, {kFlag.label_column, kFlag.labels_encoding});
  if (const auto data = typed[kFlag.data]) move_labels_with_data(inherited, *data);

  inherited.override_with(typed);
  check_paths_known(inherited);
  settings.given = lasting_flags(inherited);
  return settings;
}

void complete_settings(Settings& settings, const TrainingData& data, const launch::Placement& placement,
                       bool continues) {
  const ImageSpec& image = data.image;
  check_augmentation(settings.given);
  const bool has_model = continues || settings.fine_tuning;
  if (has_model) check_generator(settings.given, settings.architecture);
  if (has_model && settings.architecture.synthesis.index() > 0)
    settings.derived.set(kFlag.generator, networks::name_of(settings.architecture.synthesis));
  const bool chooses = !continues && has_default_recipe(settings);
  const bool fits_cpu = chooses && placement.gpus == 0;
  if (chooses) choose_recipe(settings, data.pictures, image.size);

  Flags width = fits_cpu && !has_model ? cpu_width(settings.given, image.size) : no_flags();
  if (has_model) width.set_value(kFlag.channel_max, settings.architecture.generator.convolutions.channel_max);
  // Its blur follows the run's length, which is settled below.
  const auto preset = [&] {
    return preset_of(merged(width, settings.flags()), image, placement.processes, settings.fine_tuning);
  };
  if (!has_model) settings.architecture = new_architecture(merged(merged(preset(), width), settings.given));
  settings.architecture.set_image(image);
  check_architecture(settings.given, settings.architecture);

  if (fits_cpu && !settings.given.is_given(kFlag.total_kimg))
    derive_missing(settings, cpu_length(merged(preset(), settings.flags()), settings.architecture));
  derive_flags(settings, preset());
  if (settings.given[kFlag.augmentation] == AugmentationMode::kFixed && !settings.flags()[kFlag.fixed_p])
    throw UserError("--aug=fixed needs a strength, such as --p=0.3.");
  derive_tf32(settings, placement, continues);

  // The magnitudes of StyleGAN3 have a half-life of 20 kimg.
  if (auto* synthesis = std::get_if<networks::stylegan3::SynthesisSpec>(&settings.architecture.synthesis))
    synthesis->magnitude_ema_beta = std::pow(0.5, static_cast<double>(settings.flags()[kFlag.batch]) / 20000);
  fit_precision(settings.architecture, settings.given, placement, continues);
}

std::string precision(const Flags& flags, bool on_gpu) {
  return flags[kFlag.precision].value_or(networks::default_precision(on_gpu && !flags[kFlag.fp32]));
}

}  // namespace topgan::job
