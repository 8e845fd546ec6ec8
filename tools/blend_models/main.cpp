#include "inference/blending.h"
#include "io/files.h"
#include "networks/checkpoint/snapshot.h"
#include "tools/cli/command.h"
#include "tools/cli/open_model.h"

namespace topgan::tools {
namespace {

Command blend_models_command() {
  return {.name = "blend_models",
          .summary = "Joins the coarse layers of one model to the fine layers of another.",
          .example = "--lower_res_pkl=paintings.safetensors --higher_res_pkl=photos.pkl --split_res=32",
          .flags = {
              {"lower-res-pkl", Flag::Path{"MODEL"},
               "Gives the mapping, and the blocks up to and including the split"},
              {"higher-res-pkl", Flag::Path{"MODEL"}, "Gives the blocks above the split"},
              {"split-res", Flag::Integer{.min = 2}, "The resolution to split at", "64"},
              {"output-path", Flag::Path{"FILE"}, "The new snapshot", "blended.safetensors"},
              {"model-res", Flag::Integer{}, "Has no effect: the models know their resolution"},
              cache_dir_flag(),
          }};
}

int blend_models(const Flags& flags) {
  const std::filesystem::path output = flags.get<std::string>("output-path");
  for (const char* flag : {"lower-res-pkl", "higher-res-pkl"})
    refuse_replacing_input(output, flags.get<std::string>(flag));
  const networks::Model lower = open_model(flags, "lower-res-pkl");
  const networks::Model blended =
      inference::blend(lower, open_model(flags, "higher-res-pkl"), flags.get<int64_t>("split-res"));
  io::make_folders(output.parent_path());
  networks::write_snapshot(output, blended);
  std::cout << "Wrote " << output.string() << "\n";
  if (output.extension() == ".pkl") {
    std::cout << "Despite its name it is a snapshot, which topgan opens. For Python, run "
                 "scripts/snapshot_to_pickle.py on it.\n";
  }
  return 0;
}

}  // namespace
}  // namespace topgan::tools

int main(int argc, char** argv) {
  namespace tools = topgan::tools;
  return tools::run_command(tools::blend_models_command(), argc, argv, tools::blend_models);
}
