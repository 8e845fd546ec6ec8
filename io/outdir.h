#pragma once

#include <filesystem>
#include <mutex>
#include <string_view>
#include <unordered_set>

#include "io/files.h"

namespace topgan::io {

// The folder in which a command names its own files. A new file takes its name, and an earlier one with other
// contents moves to .previous-N/, which one line on standard error names. Thread-safe.
class Outdir {
 public:
  explicit Outdir(std::filesystem::path path) : path_(std::move(path)) {}

  // Both take a path that begins with the folder's, and throw WriteError.
  void write(const std::filesystem::path& file, std::string_view contents,
             Durability durability = Durability::kFlushed);
  // Does nothing to a file that this object has written.
  void set_aside(const std::filesystem::path& file);

 private:
  void move_to_previous(const std::filesystem::path& file);

  std::filesystem::path path_;
  std::mutex mutex_;
  std::filesystem::path previous_;      // Empty until a file has moved.
  std::unordered_set<size_t> written_;  // Hashes of paths, since there may be millions.
};

}  // namespace topgan::io
