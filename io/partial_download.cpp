#include "io/partial_download.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <utility>

#include "io/files.h"
#include "io/hash.h"

namespace topgan::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kResumableSuffix = ".resumable";

// Each user has their own, as they may not write to one another's in a shared cache.
fs::path resumable_beside(const fs::path& path, const std::string& tag) {
  return path.parent_path() /
         fmt::format(".{}.{}.{}{}", path.filename().string(), getuid(), tag, kResumableSuffix);
}

}  // namespace

PartialDownload::PartialDownload(std::string url, fs::path path)
    : url_(std::move(url)), path_(std::move(path)), version_path_(resumable_beside(path_, "version")) {
  std::ifstream stored(version_path_);
  std::getline(stored >> version_.length >> version_.resource >> std::ws, version_.validator);
  if (version_.is_known()) open_bytes(0);
}

PartialDownload::~PartialDownload() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!version_.is_known()) unlink(bytes_path_.c_str());
}

int64_t PartialDownload::resume_offset() const {
  struct stat status{};
  if (!version_.is_known() || fstat(descriptor_, &status) != 0) return 0;
  // Even of a file that is whole, a byte is asked for, so that the server confirms its version.
  return std::min<int64_t>(status.st_size, version_.length - 1);
}

void PartialDownload::begin(const FileVersion& version, int64_t offset) {
  position_ = offset;
  if (!version.is_known() || version != version_) {
    discard();
    version_ = version;
    if (version.is_known())
      write_file(version_path_, fmt::format("{} {} {}", version.length, version.resource, version.validator));
  }
  if (descriptor_ < 0) open_bytes(O_CREAT);
  if (descriptor_ < 0) fail();
}

void PartialDownload::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), position_);
    if (count < 0 && errno != EINTR) fail();
    if (count <= 0) continue;
    bytes.remove_prefix(static_cast<size_t>(count));
    position_ += count;
  }
}

void PartialDownload::commit() {
  // Cloud drives and some network mounts have no fsync. They flush on close instead.
  if (fsync(descriptor_) != 0 && errno != EINVAL && errno != ENOSYS && errno != ENOTSUP) fail();
  if (close(std::exchange(descriptor_, -1)) != 0) fail();
  // By its name the file may be another's by now, begun after this one was finished or discarded.
  std::error_code error;
  if (fs::file_size(bytes_path_, error) == static_cast<uintmax_t>(position_)) {
    fs::rename(bytes_path_, path_, error);
  }
  if (std::error_code absent; !fs::exists(path_, absent)) {
    throw WriteError(path_, error ? error.message() : "another process has changed the unfinished file");
  }
  unlink(version_path_.c_str());
}

void PartialDownload::discard() {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
  unlink(bytes_path_.c_str());
  unlink(version_path_.c_str());
  version_ = {};
}

void PartialDownload::open_bytes(int flags) {
  const Digest digest =
      Hasher().add(url_).add(version_.resource).add(version_.validator).add(version_.length).digest();
  bytes_path_ = version_.is_known() ? resumable_beside(path_, digest.hex()) : unfinished_path(path_);
  descriptor_ = open(bytes_path_.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
}

void PartialDownload::fail() const { throw WriteError(path_, std::generic_category().message(errno)); }

void remove_abandoned_downloads(const fs::path& folder) {
  // A download that is still going writes far more often than either.
  constexpr std::chrono::minutes kUnfinishedAge(10);
  constexpr std::chrono::days kResumableAge(30);
  const auto now = fs::file_time_type::clock::now();
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const fs::path suffix = entry.path().extension();
    const auto written = entry.last_write_time(ignored);
    if (entry.path().filename().native().starts_with('.') &&
        ((suffix == kUnfinishedSuffix && written < now - kUnfinishedAge) ||
         (suffix == kResumableSuffix && written < now - kResumableAge))) {
      fs::remove(entry, ignored);
    }
  }
}

}  // namespace topgan::io
