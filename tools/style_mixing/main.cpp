#include "inference/style_mixing.h"
#include "tools/cli/command.h"
#include "tools/cli/sampling.h"

namespace topgan::tools {
namespace {

Command style_mixing_command() {
  return {.name = "style_mixing",
          .summary = "Makes a grid of seeds that take some layers from other seeds.",
          .example = "--network=model.safetensors --outdir=out --rows=85,100,75 --cols=55,821 --styles=0-3",
          .flags = with_generator_flags({
              model_flag("network"),
              {"outdir", Flag::Path{"DIR"}, "Where ROW-COL.png and grid.png go"},
              {"rows", Flag::Text{"LIST"}, "The seeds of the rows, such as 0-3,85"},
              {"cols", Flag::Text{"LIST"}, "The seeds of the columns"},
              {"styles", Flag::Text{"LIST"},
               "The layers that come from the column's seed; the first are coarsest", "0-6"},
              truncation_flag("trunc", "1"),
              noise_mode_flag(),
          })};
}

int mix_styles(const Flags& flags) {
  const std::filesystem::path outdir = flags.get<std::string>("outdir");
  inference::StyleMixing mixing{list_of(flags, "rows"), list_of(flags, "cols"), list_of(flags, "styles")};
  const auto [generator, label] = open_generator(flags, "network");
  if (!flags.is_given("styles"))
    std::erase_if(mixing.layers, [num_ws = generator->num_ws()](int64_t layer) { return layer >= num_ws; });
  const inference::Sampler sampler(*generator, {flags.get<double>("trunc"), label, noise_mode_of(flags)});
  write_style_mixes(sampler, mixing, outdir, progress_bar());
  std::cout << "Wrote " << (outdir / "grid.png").string() << ", and each of its pictures beside it\n";
  return 0;
}

}  // namespace
}  // namespace topgan::tools

int main(int argc, char** argv) {
  namespace tools = topgan::tools;
  return tools::run_command(tools::style_mixing_command(), argc, argv, tools::mix_styles);
}
