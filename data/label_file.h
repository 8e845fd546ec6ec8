#pragma once

#include <filesystem>
#include <string>

namespace topgan::data {

// What the user said about the file that holds the labels.
// As --labels, it sets aside the file that a run has had, with its column and encoding.
inline constexpr auto kNoLabelFile = "none";

struct LabelFile {
  std::filesystem::path path;  // --labels. Empty: look in the set.
  std::string column;          // --label-column. Empty: the default.
  std::string encoding;        // --labels-encoding. Empty: UTF-8.

  bool operator==(const LabelFile&) const = default;
};

}  // namespace topgan::data
