// For the commands that make pictures with a generator.
#pragma once

#include "base/message.h"
#include "inference/number_text.h"
#include "inference/sampler.h"
#include "launch/placement_flags.h"
#include "ops/device.h"
#include "tools/cli/open_model.h"

namespace topgan::tools {

inline constexpr Flag::Real kAnyNumber{.min = std::numeric_limits<double>::lowest()};

inline Flag truncation_flag(const std::string& name, const std::string& fallback) {
  return {name, kAnyNumber, "Truncation: below 1, pictures are more typical", fallback};
}

inline Flag noise_mode_flag() {
  return {"noise-mode", Flag::Choice{{"const", "random", "none"}}, "The layers' noise", "const"};
}

// A command's own flags, and those that the functions below read.
inline std::vector<Flag> with_generator_flags(std::vector<Flag> flags) {
  flags.insert(flags.end(), {{"class", Flag::Integer{}, "The class, for a model that was trained on labels"},
                             launch::device_flag(),
                             launch::threads_flag(),
                             cache_dir_flag()});
  return flags;
}

inline inference::NoiseMode noise_mode_of(const Flags& flags) {
  using enum inference::NoiseMode;
  const std::map<std::string, inference::NoiseMode> modes = {
      {"const", kConstant}, {"random", kRandom}, {"none", kNone}};
  return modes.at(flags.get<std::string>("noise-mode"));
}

inline std::vector<uint32_t> list_of(const Flags& flags, const std::string& name) {
  return inference::parse_seeds(flags.get<std::string>(name), "--" + name);
}

// In plain float32, so that a seed gives the same picture on every device.
inline std::unique_ptr<networks::Generator> open_generator(const Flags& flags, std::string_view flag) {
  const launch::Placement placement = launch::place_alone(flags);
  ops::tune_process(placement.threads);
  const networks::Compute compute{.device = placement.device(0)};
  inference::prepare_device(compute);
  auto generator = networks::load_generator(open_model(flags, flag), compute);
  if (flags.is_given("class") && generator->label_dim() == 0) {
    std::cout << warning("this model has no classes, so --class is ignored.").shown() + "\n";
  }
  return generator;
}

}  // namespace topgan::tools
