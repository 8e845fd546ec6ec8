#pragma once

#include <filesystem>
#include <string>

namespace topgan::data {

// What the user said about the file that holds the labels.
struct LabelFile {
  std::filesystem::path path;  // --labels. Empty: look in the set.
  std::string column;          // --label-column. Empty: the default.
  std::string encoding;        // --labels-encoding. Empty: UTF-8.

  bool operator==(const LabelFile&) const = default;
};

}  // namespace topgan::data
