#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/progress.h"
#include "io/resize.h"

namespace topgan::data {

struct PackOptions {
  std::optional<int64_t> side;          // By default, what suits the pictures.
  std::optional<int64_t> frame_height;  // By default, the side.
  io::Framing framing = io::Framing::kCrop;
  io::ResizeFilter filter = io::ResizeFilter::kLanczos;
  std::optional<int64_t> max_images;
  bool labelled = false;  // Insists on labels, from subfolders if there is no dataset.json.
  bool skip_bad = false;
};

// Writes the pictures of any source as a prepared data set, which the Python trainer reads too:
// 00000/img00000000.png and so on, and dataset.json. Returns lines for the user. Throws Error.
std::vector<std::string> pack_dataset(const std::filesystem::path& source,
                                      const std::filesystem::path& destination, const PackOptions& options,
                                      const io::Progress& progress = {});

}  // namespace topgan::data
