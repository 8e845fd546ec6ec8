#include "io/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <random>
#include <system_error>
#include <utility>

namespace topgan::io {

namespace fs = std::filesystem;

namespace {

std::string system_reason() { return std::generic_category().message(errno); }

class InputFile {
 public:
  // O_NONBLOCK, so that a pipe is refused instead of waited for.
  explicit InputFile(const fs::path& path)
      : path_(path), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor_ < 0) fail();
  }
  ~InputFile() { close(descriptor_); }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  int descriptor() const { return descriptor_; }

  size_t size() const {
    struct stat status{};
    if (fstat(descriptor_, &status) != 0) fail();
    if (S_ISDIR(status.st_mode)) throw ReadError(path_, "it is a folder, and a file is needed");
    if (!S_ISREG(status.st_mode)) throw ReadError(path_, "it is not an ordinary file");
    return static_cast<size_t>(status.st_size);
  }

  [[noreturn]] void fail() const { throw ReadError(path_, std::error_code(errno, std::generic_category())); }

 private:
  fs::path path_;
  int descriptor_;
};

// Cloud drives and some network mounts have no fsync. They flush on close instead.
bool flush_if_supported(int descriptor) {
  return fsync(descriptor) == 0 || errno == EINVAL || errno == ENOSYS || errno == ENOTSUP;
}

// Makes a rename durable. The file is already whole and in place, so a failure here changes nothing.
void flush_folder_of(const fs::path& path) {
  const int folder = open(fs::absolute(path).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

constexpr std::array kUsersMistakes = {ENOENT, ENOTDIR, EISDIR, EACCES, EPERM, ELOOP, ENAMETOOLONG};

}  // namespace

ReadError::ReadError(const fs::path& path, std::error_code reason)
    : ReadError(path, reason.message(), std::ranges::count(kUsersMistakes, reason.value()) == 0) {}

std::string read_file(const fs::path& path, size_t max_bytes) {
  const InputFile file(path);
  std::string contents(std::min(file.size(), max_bytes), '\0');
  size_t done = 0;
  while (done < contents.size()) {
    const ssize_t count = read(file.descriptor(), contents.data() + done, contents.size() - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) file.fail();
    if (count > 0) done += static_cast<size_t>(count);
  }
  contents.resize(done);
  return contents;
}

MappedFile::MappedFile(const fs::path& path) {
  const InputFile file(path);
  size_ = file.size();
  if (size_ == 0) return;
  address_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (address_ == MAP_FAILED) file.fail();
}

MappedFile::~MappedFile() {
  if (address_ != nullptr) munmap(address_, size_);
}

fs::path unfinished_path(const fs::path& path) {
  // Random, since processes on several machines may share the folder. Clipped, to stay a legal name.
  constexpr size_t kLongestStem = 200;
  return path.parent_path() / fmt::format(".{}.{:08x}{}", path.filename().string().substr(0, kLongestStem),
                                          std::random_device()(), kUnfinishedSuffix);
}

AtomicFile::AtomicFile(fs::path path, Durability durability)
    : path_(std::move(path)),
      unfinished_(unfinished_path(path_)),
      durability_(durability),
      descriptor_(open(unfinished_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail();
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!unfinished_.empty()) unlink(unfinished_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail();
    if (count > 0) bytes.remove_prefix(static_cast<size_t>(count));
  }
}

void AtomicFile::commit() {
  const bool flushed = durability_ == Durability::kFlushed;
  if (flushed && !flush_if_supported(descriptor_)) fail();
  if (close(std::exchange(descriptor_, -1)) != 0) fail();
  if (rename(unfinished_.c_str(), path_.c_str()) != 0) fail();
  unfinished_.clear();
  if (flushed) flush_folder_of(path_);
}

void AtomicFile::fail() const { throw WriteError(path_, system_reason()); }

void write_file(const fs::path& path, std::string_view bytes, Durability durability) {
  AtomicFile file(path, durability);
  file.write(bytes);
  file.commit();
}

fs::path path_from_environment(const char* variable, const fs::path& fallback) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : fallback;
}

fs::path cache_folder(const fs::path& chosen) {
  if (!chosen.empty()) return chosen;
  const fs::path user_cache =
      path_from_environment("XDG_CACHE_HOME", path_from_environment("HOME", ".") / ".cache");
  return path_from_environment("TOPGAN_CACHE_DIR", user_cache / "topgan");
}

void make_folders(const fs::path& path) {
  std::error_code error;
  if (!path.empty()) fs::create_directories(path, error);
  if (error) throw WriteError(path, error.message());
}

}  // namespace topgan::io
