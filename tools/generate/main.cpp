#include <ATen/Context.h>

#include <iostream>

#include "base/progress_bar.h"
#include "inference/sampler.h"
#include "inference/seeds.h"
#include "io/files.h"
#include "launch/placement.h"
#include "networks/pixels.h"
#include "ops/runtime.h"
#include "tools/cli/command.h"
#include "tools/cli/open_model.h"

namespace topgan::tools {
namespace {

Command generate_command() {
  return {
      .name = "generate",
      .summary = "Makes a picture for each seed.",
      .example = "--network=network-snapshot-000200.000.safetensors --outdir=out --seeds=0-9,85 --trunc=0.7",
      .flags = {
          {"network", Flag::Text{"MODEL"},
           "A snapshot, a .pkl, the URL of either, or an alias such as ffhq256"},
          {"outdir", Flag::Text{"DIR"}, "Where seedNNNN.png go"},
          {"seeds", Flag::Text{"LIST"}, "Numbers and ranges, such as 0-9,85"},
          {"trunc", Flag::Real{.min = std::numeric_limits<double>::lowest()},
           "Truncation: below 1, pictures are more typical", "1"},
          {"class", Flag::Integer{}, "The class, for a model that was trained on labels"},
          {"noise-mode", Flag::Choice{{"const", "random", "none"}}, "The layers' noise", "const"},
          {"device", Flag::Choice{{"auto", "cuda", "cpu"}}, "Where to compute", "auto"},
          cache_dir_flag(),
      }};
}

inference::Sampling sampling_of(const Flags& flags) {
  using enum inference::NoiseMode;
  const std::map<std::string, inference::NoiseMode> modes = {
      {"const", kConstant}, {"random", kRandom}, {"none", kNone}};
  return {.psi = flags.get<double>("trunc"),
          .label = flags.find<int64_t>("class"),
          .noise = modes.at(flags.get<std::string>("noise-mode"))};
}

// In plain float32, so that a seed gives the same picture on every device.
networks::Compute choose_compute(const Flags& flags) {
  const auto device = flags.get<std::string>("device");
  const launch::Placement placement =
      launch::place({.device = device}, launch::find_hardware(device != "cpu"), std::nullopt);
  ops::tune_process(placement.threads);
  at::globalContext().setAllowTF32CuDNN(false);
  return {.device = placement.device(0)};
}

int generate(const Flags& flags) {
  const std::filesystem::path outdir = flags.get<std::string>("outdir");
  const std::vector<uint32_t> seeds = inference::parse_seeds(flags.get<std::string>("seeds"), "--seeds");
  const networks::Compute compute = choose_compute(flags);
  const networks::Generator generator = networks::load_generator(open_model(flags, "network"), compute);
  const inference::Sampler sampler(generator, sampling_of(flags));
  if (flags.is_given("class") && generator.architecture().image.label_dim == 0) {
    std::cout << "Warning: this model has no classes, so --class is ignored.\n";
  }

  io::make_folders(outdir);
  ProgressBar bar;
  for (size_t done = 0; done < seeds.size();) {
    const auto batch = std::span(seeds).subspan(done, std::min(sampler.batch_size(), seeds.size() - done));
    for (const at::Tensor& picture : sampler.pictures(batch).unbind()) {
      io::write_png(outdir / formatted("seed%04u.png", seeds[done++]), networks::to_image(picture));
    }
    bar.update("Generating", static_cast<int64_t>(done), std::ssize(seeds));
  }
  std::cout << "Wrote " << seeds.size() << (seeds.size() == 1 ? " picture" : " pictures") << " to "
            << outdir.string() << "\n";
  return 0;
}

}  // namespace
}  // namespace topgan::tools

int main(int argc, char** argv) {
  namespace tools = topgan::tools;
  return tools::run_command(tools::generate_command(), argc, argv, tools::generate);
}
