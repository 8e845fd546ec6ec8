#include "networks/weights/model_file.h"

#include <algorithm>
#include <array>

#include "networks/weights/snapshot.h"

namespace topgan::networks {

Model open_model(const std::string& source) {
  constexpr std::array kAliases = {"ffhq256", "ffhq512", "ffhq1024", "celebahq256", "lsundog256"};
  if (source.ends_with(".pkl") || source.find("://") != std::string::npos ||
      std::ranges::count(kAliases, source) > 0) {
    throw UserError("Cannot open ", source, ": this build reads neither pickles nor URLs. Give one of the ",
                    "network-snapshot-*.safetensors files of a run folder.");
  }
  return read_snapshot(source);
}

}  // namespace topgan::networks
