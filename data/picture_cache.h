// Large pictures, kept as they are once fitted, under the hash of their contents.
#pragma once

#include <filesystem>
#include <optional>

#include "data/survey.h"

namespace topgan::data {

// Thread-safe, and several processes may share the folder. It can be emptied at any time.
class PictureCache {
 public:
  PictureCache(const std::filesystem::path& folder, const io::Fit& fit);

  // Smaller pictures are fitted about as quickly as they would be fetched, so they need take no disk. But a
  // page of a stack would need the whole file to be read.
  bool is_worth_caching(const Finding& finding) const {
    return finding.pages > 1 || int64_t{finding.width} * finding.height >= 4 * shape_.width * shape_.height;
  }

  bool has(const Finding& finding) const;
  std::optional<io::Image> read(const Finding& finding, int64_t page) const;

  // `png` is from encode(). Throws io::WriteError.
  void write(const Finding& finding, int64_t page, std::string_view png) const;
  static std::string encode(const io::Image& image) {
    return io::encode_png(image, io::PngCompression::kStored);
  }

 private:
  std::filesystem::path path_of(const Finding& finding, int64_t page) const;

  std::filesystem::path folder_;
  io::ImageShape shape_;
  std::string window_;
};

}  // namespace topgan::data
