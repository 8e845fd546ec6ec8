#pragma once

#include <filesystem>
#include <string>

#include "io/http.h"

namespace topgan::io {

// The bytes of a download so far, in a hidden file beside its path. If their version is known they outlast
// this object, for a later command to continue.
//
// Each version has a file of its own, which is never truncated, and each byte is written at its own offset.
// So processes that download one file at once need no lock, which shared file systems often lack.
class PartialDownload {
 public:
  // Takes up what an earlier command left. Every step throws WriteError.
  PartialDownload(std::string url, std::filesystem::path path);
  ~PartialDownload();
  PartialDownload(const PartialDownload&) = delete;
  PartialDownload& operator=(const PartialDownload&) = delete;

  const FileVersion& version() const { return version_; }

  // From where to ask for the rest of that version; 0 if there is nothing to continue.
  int64_t resume_offset() const;

  // As for an HttpReceiver.
  void begin(const FileVersion& version, int64_t offset);
  void write(std::string_view bytes);
  int64_t position() const { return position_; }

  void commit();
  void discard();

 private:
  void open_bytes(int flags);
  [[noreturn]] void fail() const;

  std::string url_;
  std::filesystem::path path_;
  std::filesystem::path version_path_;
  std::filesystem::path bytes_path_;
  FileVersion version_;
  int descriptor_ = -1;
  int64_t position_ = 0;
};

// Removes from a folder the partial downloads that nobody will continue.
void remove_abandoned_downloads(const std::filesystem::path& folder);

}  // namespace topgan::io
