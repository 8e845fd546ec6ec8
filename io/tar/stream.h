// libarchive over an open file. It reads a tar by position, so any number of streams can share a descriptor.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

struct archive;
struct archive_entry;
struct gzFile_s;  // NOLINT(readability-identifier-naming): it is zlib's.

namespace topgan::io::tar {

// Owns a file descriptor, or the -1 of a call that failed.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_;
};

// Throws Error with the reason alone.
class Stream {
 public:
  enum class Kind : uint8_t {
    kPlainTar,
    kAnyTar,  // Compressed or not.
    kBytes,   // One entry, which is the whole file without its compression. One at a time for a file.
  };

  // `start` is 0, or a header_position() in a plain tar.
  Stream(const Descriptor& file, Kind kind, int64_t start = 0);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  bool is_compressed() const;

  // The next entry, or null at the end. It lasts until the next call.
  archive_entry* next();
  int64_t header_position() const;

  // The entry's next bytes, and their number: 0 at its end.
  size_t read(std::span<char> bytes);

 private:
  void open_gzip();
  int64_t read_gzip();
  int64_t check(int64_t status) const;

  int file_;
  Kind kind_;
  int64_t position_;
  int64_t size_ = 0;
  int disk_error_ = 0;
  std::string gzip_error_;
  std::vector<char> block_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> gzip_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

// What an archive may still unpack to.
class ExpansionLimit {
 public:
  explicit ExpansionLimit(uint64_t archive_bytes);

  // Throws UserError with the reason alone.
  void spend(uint64_t bytes);

 private:
  uint64_t room_;
};

}  // namespace topgan::io::tar
