#include "inference/image_writers.h"
#include "tools/cli/command.h"
#include "tools/cli/sampling.h"
#include "tools/generate/generate_options.h"

namespace topgan::tools {
namespace {

Command generate_command() {
  return {.name = "generate",
          .summary = "Makes pictures and videos from seeds or latents.",
          .example =
              "--network=model.safetensors --outdir=out --seeds=1,2,3,1 --trunc=0.7 --process=interpolation",
          .flags = generate_flags()};
}

int generate(const Flags& flags) {
  const std::filesystem::path outdir = flags.get<std::string>("outdir");
  const GenerateOptions options(flags);
  const auto [generator, label] =
      open_generator(flags, "network", /*is_for_w=*/flags.is_given("projected-w"));
  const inference::Sampler sampler(*generator, options.sampling(label));
  const inference::Sequence sequence = options.sequence(sampler);
  const inference::Naming name = [&](int64_t index) { return outdir / options.picture_name(index); };

  if (options.is_video()) {
    const inference::VideoSpec video{outdir / options.video_name(), flags.get<int64_t>("fps"), name,
                                     flags.get<bool>("save-frames")};
    std::cout << write_video(sampler, sequence, video, progress_bar());
    return 0;
  }
  sampler.render(sequence, progress_bar(), [&](int64_t first, const at::Tensor& pictures) {
    inference::write_pngs(pictures, first, name);
  });
  std::cout << "Wrote " << counted(sequence.length, "picture") << " to " << outdir.string() << "\n";
  return 0;
}

}  // namespace
}  // namespace topgan::tools

int main(int argc, char** argv) {
  namespace tools = topgan::tools;
  return tools::run_command(tools::generate_command(), argc, argv, tools::generate);
}
