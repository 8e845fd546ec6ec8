// For the commands that make pictures with a generator.
#pragma once

#include <ATen/Context.h>

#include "inference/sampler.h"
#include "inference/seeds.h"
#include "launch/placement.h"
#include "ops/runtime.h"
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
  flags.insert(flags.end(),
               {{"class", Flag::Integer{}, "The class, for a model that was trained on labels"},
                {"device", Flag::Choice{{"auto", "cuda", "cpu"}}, "Where to compute", "auto"},
                {"threads", Flag::Integer{.min = 1, .max = 1024}, "CPU threads (default: one for each core)"},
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
inline networks::Generator open_generator(const Flags& flags, std::string_view flag) {
  const launch::PlacementRequest request{.device = flags.get<std::string>("device"),
                                         .threads = flags.find<int64_t>("threads")};
  const launch::Placement placement =
      launch::place(request, launch::find_hardware(request.device != "cpu"), std::nullopt);
  ops::tune_process(placement.threads);
  at::globalContext().setAllowTF32CuDNN(false);
  networks::Generator generator =
      networks::load_generator(open_model(flags, flag), {.device = placement.device(0)});
  if (flags.is_given("class") && generator.architecture().image.label_dim == 0) {
    std::cout << "Warning: this model has no classes, so --class is ignored.\n";
  }
  return generator;
}

}  // namespace topgan::tools
