#include "inference/output.h"
#include "tools/cli/command.h"
#include "tools/cli/sampling.h"
#include "tools/generate/request.h"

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
  const Request request(flags);
  const networks::Generator generator = open_generator(flags, "network");
  const inference::Sampler sampler(generator, request.sampling());
  const inference::Series series = request.series(sampler);
  const inference::Naming name = [&](int64_t index) { return outdir / request.picture_name(index); };

  if (request.is_video()) {
    const inference::FilmSpec film{outdir / request.video_name(), flags.get<int64_t>("fps"), name,
                                   flags.get<bool>("save-frames")};
    std::cout << write_film(sampler, series, film, shown_progress());
    return 0;
  }
  sampler.paint(series, shown_progress(), [&](int64_t first, const at::Tensor& pictures) {
    inference::write_pngs(pictures, first, name);
  });
  std::cout << "Wrote " << series.length << (series.length == 1 ? " picture" : " pictures") << " to "
            << outdir.string() << "\n";
  return 0;
}

}  // namespace
}  // namespace topgan::tools

int main(int argc, char** argv) {
  namespace tools = topgan::tools;
  return tools::run_command(tools::generate_command(), argc, argv, tools::generate);
}
