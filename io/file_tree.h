// The files of a folder or an archive.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "io/hash.h"

namespace topgan::io {

inline constexpr uint64_t kMaxFiles = 10'000'000;
inline constexpr uint64_t kMaxFileBytes = uint64_t{512} << 20;

// An archive may unpack to kFreeExpansionBytes plus kMaxExpansion times its own size.
inline constexpr uint64_t kFreeExpansionBytes = uint64_t{256} << 20;
inline constexpr uint64_t kMaxExpansion = 500;

class FileTree {
 public:
  struct File {
    // Relative, with forward slashes. It is only ever shown and compared, never written to.
    std::string name;
    uint64_t size = 0;
  };

  virtual ~FileTree() = default;

  // In no particular order.
  const std::vector<File>& files() const { return files_; }

  // A file's contents, or its first bytes. Thread-safe. They throw Error with the reason alone.
  std::string read(size_t file) const;
  virtual std::string read_head(size_t file, size_t max_bytes) const = 0;

  // Changes when any file does, going by sizes and times. While a file is so new that a further change might
  // not show in its times, the tree is not settled.
  Digest stamp() const { return stamp_.digest(); }
  bool settled() const { return settled_; }

 protected:
  // Takes a file on disk into the stamp, and returns its size: 0 if it has gone.
  uint64_t watch(const std::filesystem::path& path);

  void add(File file) { files_.push_back(std::move(file)); }

 private:
  std::vector<File> files_;
  Hasher stamp_;
  bool settled_ = true;
};

// Both read only the index. They throw Error.
std::unique_ptr<FileTree> open_folder(const std::filesystem::path& path);
std::unique_ptr<FileTree> open_zip(const std::filesystem::path& path);

// Whether systems and programs make files or folders of this name for themselves: .DS_Store, __MACOSX,
// Thumbs.db.
bool is_system_name(std::string_view name);

}  // namespace topgan::io
