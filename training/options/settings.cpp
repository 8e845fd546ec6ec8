#include "training/options/settings.h"

#include <nlohmann/json.hpp>

#include <filesystem>

#include "networks/precision.h"
#include "training/options/flags_json.h"
#include "training/options/presets.h"

namespace topgan::training {
namespace {

constexpr int64_t kHalfResolutions = 4;
constexpr double kConvClamp = 256;
constexpr double kTopkEpochsPerRun = 100;
constexpr double kFineTuningTopkEpochKimg = 10;

// They tell how one command starts, and say nothing about its run.
void keep_lasting_flags(Flags& flags) {
  for (const char* name : {"auto-resume", "continue", "dry-run", "download"}) flags.erase(name);
  make_paths_absolute(flags);
}

// Which --aug each of the other augmentation flags goes with.
bool suits_aug(std::string_view name, const std::string& aug) {
  return name == "augpipe" ? aug != "noaug" : aug == (name == "p" ? "fixed" : "ada");
}
constexpr std::array kAugmentationFlags = {"augpipe", "p", "target", "initstrength", "p-max"};

void check_augmentation(const Flags& flags) {
  const auto aug = flags.get<std::string>("aug");
  for (const char* name : kAugmentationFlags) {
    if (flags.value(name) != flags.default_value(name) && !suits_aug(name, aug)) {
      throw UserError("--", name, " has no meaning with --aug=", aug,
                      ". Leave it out, or use --aug=", suits_aug(name, "ada") ? "ada" : "fixed", ".");
    }
  }
  if (aug == "fixed" && !flags.is_given("p"))
    throw UserError("--aug=fixed needs a strength, such as --p=0.3.");
  if (flags.get<double>("initstrength") > flags.get<double>("p-max")) {
    throw UserError("--initstrength is above --p-max=", flags.get<double>("p-max"),
                    ". Lower it, or raise --p-max.");
  }
}

void derive_flags(Settings& settings, const Preset& preset) {
  const auto fill = [&](const char* name, const FlagValue& value) {
    if (!settings.flags().is_given(name)) settings.derived.set(name, flag_text(value));
  };
  const bool is_open_ended = settings.fine_tuning && !settings.given.is_given("kimg");
  fill("kimg", preset.kimg);
  fill("batch", preset.batch);
  fill("mbstd-group", preset.mbstd_group);
  fill("lrate", preset.learning_rate);
  fill("gamma", preset.r1_gamma);
  fill("ema-kimg", preset.ema_kimg);
  fill("topk-epoch-kimg",
       is_open_ended ? kFineTuningTopkEpochKimg : settings.flags().get<double>("kimg") / kTopkEpochsPerRun);
}

networks::Architecture new_architecture(const Flags& flags, const Preset& preset) {
  networks::Architecture architecture;
  architecture.generator.mapping.layers = flags.find<int64_t>("map-depth").value_or(preset.map_depth);
  if (preset.is_cifar_tuned) architecture.discriminator.blocks.topology = networks::Topology::kOrig;
  for (auto* blocks : {&architecture.generator.blocks, &architecture.discriminator.blocks}) {
    blocks->channel_base = flags.find<int64_t>("cbase").value_or(preset.channel_base);
    blocks->channel_max = flags.find<int64_t>("cmax").value_or(blocks->channel_max);
    blocks->half_resolutions = kHalfResolutions;
    blocks->conv_clamp = kConvClamp;
  }
  return architecture;
}

void check_architecture(const Flags& flags, const networks::Architecture& architecture) {
  const networks::GeneratorSpec& generator = architecture.generator;
  for (const auto& [name, value] :
       {std::pair("cbase", generator.blocks.channel_base), std::pair("cmax", generator.blocks.channel_max),
        std::pair("map-depth", generator.mapping.layers)}) {
    if (flags.find<int64_t>(name).value_or(value) != value) {
      throw UserError("--", name, "=", flags.get<int64_t>(name), " contradicts the resumed model, which has ",
                      value, ". Leave the flag out.");
    }
  }
  const int64_t resolution = architecture.image.resolution;
  if (generator.blocks.channels(resolution) < 1) {
    throw UserError(
        "A channel base of ", generator.blocks.channel_base, " leaves no channels at ", resolution,
        " pixels. Use a lower --resolution, or a new model with --cbase=", 16 * resolution, " or so.");
  }
}

// These settings change no tensor, so they may differ from a resumed model's.
void fit_precision(networks::Architecture& architecture, const Flags& flags, bool on_gpu) {
  const bool wants_half = precision(flags, on_gpu) != "fp32";
  const bool plain = flags.get<bool>("fp32");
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

void make_paths_absolute(Flags& flags) {
  for (const char* name : {"data", "outdir", "cache-dir"}) {
    if (const auto path = flags.find<std::string>(name))
      flags.set(name, std::filesystem::absolute(*path).string());
  }
  // These may be a URL or a name instead.
  for (const char* name : {"detector", "dinov2"}) {
    std::error_code absent;
    if (flags.is_given(name) && std::filesystem::exists(flags.get<std::string>(name), absent))
      flags.set(name, std::filesystem::absolute(flags.get<std::string>(name)).string());
  }
}

Flags Settings::flags() const {
  Flags all = derived;
  all.override_with(given);
  return all;
}

void to_json(nlohmann::json& json, const Settings& settings) {
  json = {{"job", flags_to_json(settings.job)},         {"options", flags_to_json(settings.given)},
          {"derived", flags_to_json(settings.derived)}, {"architecture", settings.architecture},
          {"fine_tuning", settings.fine_tuning},        {"data_fingerprint", settings.data_fingerprint}};
}

void from_json(const nlohmann::json& json, Settings& settings) {
  settings.job = flags_from_json(json.at("job"));
  settings.given = flags_from_json(json.at("options"));
  settings.derived = flags_from_json(json.at("derived"));
  json.at("architecture").get_to(settings.architecture);
  json.at("fine_tuning").get_to(settings.fine_tuning);
  json.at("data_fingerprint").get_to(settings.data_fingerprint);
}

Settings new_settings(const Flags& typed, const std::optional<networks::Architecture>& fine_tuned) {
  Settings settings{.job = job_of(typed), .fine_tuning = fine_tuned.has_value()};
  if (!typed.is_given("data")) settings.given = demo_flags();
  if (fine_tuned) {
    settings.architecture = *fine_tuned;
    for (const char* name : {"cbase", "cmax", "map-depth"}) settings.given.erase(name);
  }
  settings.given.override_with(typed);
  keep_lasting_flags(settings.given);
  return settings;
}

Settings continued_settings(const Flags& typed, const Settings& earlier) {
  Settings settings = earlier;
  settings.job = job_of(typed);
  settings.given =
      with_roles(earlier.given, {Role::kFiles, Role::kJob, Role::kLength, Role::kLogging, Role::kExecution});
  settings.given.erase("keep");  // Only the command at hand may delete snapshots.
  const auto changes = [&](const char* name) {
    return typed.is_given(name) && typed.value(name) != earlier.flags().value(name);
  };

  // What followed from a flag that now changes would stand in its way.
  if (changes("cfg")) {
    for (const char* name : {"batch", "mbstd-group", "lrate", "gamma", "ema-kimg"})
      settings.derived.erase(name);
  }
  if (changes("batch")) settings.derived.erase("mbstd-group");
  for (const char* name : kAugmentationFlags) {
    if (changes("aug") && !suits_aug(name, typed.get<std::string>("aug"))) settings.given.erase(name);
  }

  settings.given.override_with(typed);
  keep_lasting_flags(settings.given);
  return settings;
}

void settle(Settings& settings, const Circumstances& circumstances) {
  check_augmentation(settings.given);
  const Preset preset =
      choose_preset(settings.flags(), circumstances.image.resolution, circumstances.processes);
  derive_flags(settings, preset);

  const bool has_model = settings.architecture.image.resolution > 0;
  if (!has_model) settings.architecture = new_architecture(settings.given, preset);
  settings.architecture.image = circumstances.image;
  check_architecture(settings.given, settings.architecture);
  fit_precision(settings.architecture, settings.given, circumstances.on_gpu);
}

std::string precision(const Flags& flags, bool on_gpu) {
  return flags.find<std::string>("precision")
      .value_or(networks::default_precision(on_gpu && !flags.get<bool>("fp32")));
}

}  // namespace topgan::training
