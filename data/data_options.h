#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/image_spec.h"
#include "data/labels/label.h"
#include "io/window.h"

namespace topgan::data {

// How a set is read. Only a TrainingSet takes a subset and adds mirror images.
struct DataOptions {
  std::filesystem::path path;  // A folder or an archive; empty for the built-in demo set.

  // What the pictures are fitted to. By default, what suits them.
  std::optional<ImageSize> size;
  int64_t largest_default_side = kMaxTrainedSide;
  std::optional<int64_t> channels;
  std::optional<bool> is_alpha_data;  // If true, the default is four channels.

  bool cond = false;
  LabelFile label_file;
  std::optional<int64_t> subset;
  uint64_t seed = 0;  // Chooses the subset.
  bool mirror = false;
  bool mirrory = false;

  std::string zip_encoding;
  std::optional<io::Window> window;  // By default, what suits the pictures.
  ModelClasses classes;
  bool skip_bad = false;
  std::filesystem::path cache_dir;  // Empty for the default.
  bool fills_cache = true;

  bool operator==(const DataOptions&) const = default;
};

}  // namespace topgan::data
