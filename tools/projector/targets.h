#pragma once

#include <filesystem>
#include <vector>

#include "base/message.h"

namespace topgan::tools {

struct Target {
  std::filesystem::path file;
  std::filesystem::path outdir;
};

// A picture by itself; or those of a folder, by name, each with a subfolder of `outdir`. Throws Error.
std::vector<Target> find_targets(const std::filesystem::path& source, const std::filesystem::path& outdir,
                                 const MessageSink& tell);

}  // namespace topgan::tools
