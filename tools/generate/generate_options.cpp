#include "tools/generate/generate_options.h"

#include <ATen/ATen.h>

#include "base/message.h"
#include "base/random.h"
#include "inference/animation.h"
#include "inference/latent_file.h"
#include "inference/number_text.h"
#include "tools/cli/sampling.h"

namespace topgan::tools {

std::vector<Flag> generate_flags() {
  Flag::Choice easings;
  for (const auto& [name, easing] : inference::easings()) easings.names.push_back(name);
  std::vector<Flag> flags = with_generator_flags({
      model_flag("network"),
      {"outdir", Flag::Path{"DIR"}, "Where the pictures and the video go"},
      {"process", Flag::Choice{{"image", "interpolation", "truncation", "interpolation-truncation"}},
       "What to make", "image"},
      {"seeds", Flag::Text{"LIST"}, "Numbers and ranges, such as 0-9,85"},
      {"projected-w", Flag::Path{"FILE"}, "Latents from an .npz file, in place of seeds"},
      truncation_flag("trunc", "1"),
      {"space", Flag::Choice{{"z", "w"}}, "Where latents are mixed; in w only 8 layers are truncated", "z"},
      noise_mode_flag(),
      {"size", Flag::Text{"W-H"}, "Another size than the model's own, such as 1920-1080"},
      {"scale-type", Flag::Choice{{"pad", "padside", "symm", "symmside"}}, "How --size is filled", "pad"},
  });
  const std::vector<Flag> of_videos = {
      {"interpolation", Flag::Choice{{"linear", "slerp", "noiseloop", "circularloop"}}, "The path", "linear"},
      {"easing", easings, "The pace along it", "linear"},
      {"frames", Flag::Integer{.min = 1, .max = inference::kMaxFrames},
       "Frames from seed to seed, or in a whole loop", "240"},
      {"fps", Flag::Integer{.min = 1, .max = 1000}, "Frames per second", "24"},
      {"diameter", Flag::Real{.max = 1e9}, "Of a loop: the larger, the more it changes", "100"},
      {"random-seed", Flag::Integer{.max = UINT32_MAX}, "Chooses the loop", "0"},
      {"start", kAnyNumber, "The first truncation, in the two processes that change it", "0"},
      {"stop", kAnyNumber, "The last truncation", "1"},
      {"increment", Flag::Real{.excludes_min = true}, "Its step, with --process=truncation", "0.01"},
      {"save-frames", Flag::Switch{}, "Write frames/ as well as the video", "true"}};
  for (const Flag& flag : of_videos) flags.emplace_back(flag).heading = "Video";
  return flags;
}

GenerateOptions::GenerateOptions(const Flags& flags)
    : flags_(flags),
      process_(flags.get<std::string>("process")),
      interpolation_(flags.get<std::string>("interpolation")),
      seeds_(flags.is_given("seeds") ? list_of(flags, "seeds") : std::vector<uint32_t>()),
      is_projected_(flags.is_given("projected-w")),
      sampling_{.psi = is_projected_ ? 1 : flags.get<double>("trunc"),
                .noise = noise_mode_of(flags),
                .space = is_projected_ || flags.get<std::string>("space") == "w" ? inference::Space::kW
                                                                                 : inference::Space::kZ} {
  if (const auto size = flags.find<std::string>("size")) {
    sampling_.canvas = inference::parse_canvas(*size, flags.get<std::string>("scale-type"));
  }
  check();
  warn();
}

inference::Sampling GenerateOptions::sampling(const inference::Label& label) const {
  inference::Sampling sampling = sampling_;
  sampling.label = label;
  return sampling;
}

bool GenerateOptions::is_loop() const {
  return process_.starts_with("interpolation") && interpolation_.ends_with("loop");
}

void GenerateOptions::check() const {
  if (process_ == "truncation") {
    if (seeds_.size() != 1 || is_projected_)
      throw UserError("--process=truncation takes one seed, as in --seeds=85, and no --projected-w.");
  } else if (is_loop()) {
    if (is_projected_)
      throw UserError("A loop can't pass through --projected-w. Give --interpolation=linear or slerp.");
    if (interpolation_ == "circularloop" && !seeds_.empty() && seeds_.size() != 3) {
      throw UserError("A circularloop takes three --seeds, or none and a --random-seed.");
    }
  } else if (seeds_.empty() && !is_projected_) {
    throw UserError("Give --seeds, such as --seeds=0-9,85, or latents in --projected-w.");
  }
}

void GenerateOptions::warn() const {
  const auto ignore = [&](const char* name, const std::string& beside) {
    if (flags_.is_given(name)) std::cout << warning("--{} has no effect {}.", name, beside).shown() + "\n";
  };
  if (is_projected_) {
    for (const char* name : {"seeds", "trunc", "class", "class-name", "label"})
      ignore(name, "with --projected-w");
  } else if (process_.ends_with("truncation")) {
    ignore("trunc", "where --start and --stop set the truncation");
  }
  if (is_loop() && interpolation_ == "noiseloop")
    ignore("seeds", "on a noiseloop, which --random-seed chooses");
  if (!process_.starts_with("interpolation")) ignore("interpolation", "without --process=interpolation");
}

inference::Sequence GenerateOptions::keys(const inference::Sampler& sampler) const {
  if (!is_projected_) return sampler.sequence(seeds_);
  return inference::sequence_of(
      inference::read_latents(flags_.get<std::string>("projected-w"), sampler.generator()));
}

inference::Sequence GenerateOptions::sequence(const inference::Sampler& sampler) const {
  if (process_ == "image") return keys(sampler);
  const auto start = flags_.get<double>("start");
  const auto stop = flags_.get<double>("stop");
  if (process_ == "truncation")
    return inference::truncation_sweep(sampler.sample(seeds_[0]), start, stop,
                                       flags_.get<double>("increment"));

  const bool ramps = process_ == "interpolation-truncation";
  const inference::Timeline timeline{flags_.get<int64_t>("frames"),
                                     inference::easings().at(flags_.get<std::string>("easing")),
                                     ramps ? start : sampling_.psi, ramps ? stop : sampling_.psi};
  if (is_loop()) {
    const int64_t z_dim = sampler.generator().z_dim();
    const auto diameter = flags_.get<double>("diameter");
    const auto seed = static_cast<uint32_t>(flags_.get<int64_t>("random-seed"));
    if (interpolation_ == "noiseloop") return around(inference::noise_loop(z_dim, diameter, seed), timeline);
    const auto z = [&](size_t i) { return sampler.sample(seeds_[i]).latent; };
    const at::Tensor anchors = seeds_.empty()
                                   ? at::tensor(seeded_normals(seed, 3 * z_dim), at::kDouble).view({3, z_dim})
                                   : at::stack({z(0), z(1), z(2)});
    return around(inference::circular_loop(anchors, diameter), timeline);
  }
  const inference::Sequence stops = keys(sampler);
  if (stops.length < 2)
    throw UserError("An interpolation needs two or more --seeds, or latents in --projected-w.");
  return interpolation(sampler, stops, interpolation_ == "slerp" ? inference::slerp : inference::lerp,
                       timeline);
}

std::string GenerateOptions::video_name() const {
  constexpr size_t kLongestStem = 160;
  const auto number = [&](const char* name) { return inference::python_number(flags_.get<double>(name)); };
  const std::string ending = fmt::format("-{}fps.mp4", flags_.get<int64_t>("fps"));
  if (process_ == "truncation") {
    return fmt::format("truncation-seed_{}-start_{}-stop_{}-inc_{}{}", seeds_[0], number("start"),
                       number("stop"), number("increment"), ending);
  }
  std::string source = fmt::format("{}dia-seed_{}", number("diameter"), flags_.get<int64_t>("random-seed"));
  if (!seeds_.empty() && interpolation_ != "noiseloop")
    source = "seeds_" + inference::listed_in_name(seeds_, "_");
  if (is_projected_ && !is_loop())
    source =
        std::filesystem::path(flags_.get<std::string>("projected-w")).stem().string().substr(0, kLongestStem);
  return fmt::format("{}-{}-{}{}", process_, interpolation_, source, ending);
}

std::filesystem::path GenerateOptions::picture_name(int64_t index) const {
  // The frames of a truncation count from 1, as the Python tool's do.
  if (is_video()) return fmt::format("frames/frame{:04}.png", process_ == "truncation" ? index + 1 : index);
  return is_projected_ ? fmt::format("proj{:02}.png", index) : fmt::format("seed{:04}.png", seeds_[index]);
}

}  // namespace topgan::tools
