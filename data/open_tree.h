#pragma once

#include "base/message.h"
#include "io/file_tree.h"

namespace topgan::data {

struct TreeOptions {
  std::string zip_encoding;            // Empty for the zip format's own rule.
  std::filesystem::path cache_folder;  // Where a compressed tar is unpacked. Empty for a temporary file.
};

// Opens a folder, a zip, a tar, or an archive of CIFAR-10 or MNIST. Throws Error.
std::unique_ptr<io::FileTree> open_file_tree(const std::filesystem::path& path, const TreeOptions& options,
                                             Messages& warnings);

}  // namespace topgan::data
