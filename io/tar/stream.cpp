#include "io/tar/stream.h"

#include <archive.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/errors.h"
#include "io/file_tree.h"

namespace topgan::io::tar {
namespace {

// Small, since listing a plain tar reads one block for each header.
constexpr size_t kBlockBytes = 16 << 10;

// libarchive would run a program for each library that it was built without.
void support_compression(archive* reader) {
  if (archive_zlib_version() != nullptr) archive_read_support_filter_gzip(reader);
  if (archive_bzlib_version() != nullptr) archive_read_support_filter_bzip2(reader);
  if (archive_liblzma_version() != nullptr) archive_read_support_filter_xz(reader);
  if (archive_libzstd_version() != nullptr) archive_read_support_filter_zstd(reader);
}

[[noreturn]] void fail_as_damaged(std::string_view detail) {
  throw UserError("it is cut off, damaged or not a tar archive ({}); copy or download it again", detail);
}

[[noreturn]] void fail_to_read(int error) {
  throw IoError("it cannot be read ({})", std::generic_category().message(error));
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Stream::Stream(const Descriptor& file, Kind kind, int64_t start)
    : file_(file.number()),
      kind_(kind),
      position_(start),
      block_(kBlockBytes),
      gzip_(nullptr, gzclose),
      archive_(archive_read_new(), archive_read_free) {
  if (!archive_) throw std::bad_alloc();
  if (struct stat status{}; fstat(file_, &status) == 0) size_ = status.st_size;
  if (kind != Kind::kPlainTar) support_compression(archive_.get());
  if (kind == Kind::kBytes) {
    archive_read_support_format_raw(archive_.get());
    open_gzip();
  } else {
    archive_read_support_format_tar(archive_.get());
  }

  const auto read_block = [](archive*, void* user, const void** block) -> la_ssize_t {
    auto& stream = *static_cast<Stream*>(user);
    *block = stream.block_.data();
    if (stream.gzip_) return stream.read_gzip();
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(stream.file_, stream.block_.data(), stream.block_.size(), stream.position_));
    if (count < 0) stream.disk_error_ = errno;
    stream.position_ += std::max<ssize_t>(count, 0);
    return count;
  };
  // Never past the end, or libarchive would not notice that the file is cut off.
  const auto skip = [](archive*, void* user, la_int64_t wanted) -> la_int64_t {
    auto& stream = *static_cast<Stream*>(user);
    const int64_t count = std::min(wanted, std::max<int64_t>(stream.size_ - stream.position_, 0));
    stream.position_ += count;
    return count;
  };
  check(archive_read_open2(archive_.get(), this, nullptr, read_block, gzip_ ? nullptr : +skip, nullptr));
}

// libarchive ignores gzip's checksum, so zlib takes that layer off first. Other files pass through it.
void Stream::open_gzip() {
  const int copy = fcntl(file_, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) fail_to_read(errno);
  lseek(copy, 0, SEEK_SET);
  gzip_.reset(gzdopen(copy, "r"));
  if (gzip_) return;
  close(copy);
  throw std::bad_alloc();
}

int64_t Stream::read_gzip() {
  const int count = gzread(gzip_.get(), block_.data(), block_.size());
  int error = Z_OK;
  const std::string_view reason = gzerror(gzip_.get(), &error);
  if (error == Z_OK) return count;
  if (error == Z_ERRNO) disk_error_ = errno;
  gzip_error_ = reason.substr(reason.find(' ') + 1);  // zlib begins with the descriptor's number.
  return -1;
}

bool Stream::is_compressed() const { return archive_filter_code(archive_.get(), 0) != ARCHIVE_FILTER_NONE; }

archive_entry* Stream::next() {
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(archive_.get(), &entry);
  // The warning is for a name outside the locale's character set, which then comes as it is stored.
  if (status == ARCHIVE_WARN || check(status) != ARCHIVE_EOF) return entry;
  // libarchive accepts a tar that stops between two members.
  if (kind_ != Kind::kBytes && archive_filter_bytes(archive_.get(), 0) == header_position()) {
    fail_as_damaged("its end is missing");
  }
  return nullptr;
}

int64_t Stream::header_position() const { return archive_read_header_position(archive_.get()); }

size_t Stream::read(std::span<char> bytes) {
  return check(archive_read_data(archive_.get(), bytes.data(), bytes.size()));
}

int64_t Stream::check(int64_t status) const {
  if (status >= 0) return status;
  if (disk_error_ != 0) fail_to_read(disk_error_);
  if (!gzip_error_.empty()) fail_as_damaged(gzip_error_);
  const char* const reason = archive_error_string(archive_.get());
  fail_as_damaged(reason != nullptr ? reason : "no reason given");
}

ExpansionLimit::ExpansionLimit(uint64_t archive_bytes)
    : room_(kFreeExpansionBytes + (kMaxExpansion * archive_bytes)) {}

void ExpansionLimit::spend(uint64_t bytes) {
  if (bytes > room_) {
    throw UserError(
        "it unpacks to more than the limit of {} times its size; if you trust it, unpack it and give the "
        "folder",
        kMaxExpansion);
  }
  room_ -= bytes;
}

}  // namespace topgan::io::tar
