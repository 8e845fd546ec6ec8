#pragma once

#include "io/dataset/file_tree.h"

namespace topgan::io {

std::unique_ptr<FileTree> open_zip(const std::filesystem::path& path);

}  // namespace topgan::io
