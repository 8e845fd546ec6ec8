#include "io/tar/unpack.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "io/files.h"
#include "io/private_folder.h"

namespace topgan::io::tar {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path) {
  throw WriteError(path, std::generic_category().message(errno));
}

// Takes a name out of its folder at the end of a scope.
struct Removal {
  fs::path path;

  ~Removal() { unlink(path.c_str()); }
};

Descriptor create(const fs::path& path) {
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) fail_to_write(path);
  return file;
}

class Unpacker {
 public:
  Unpacker(const Descriptor& compressed, ExpansionLimit limit, std::function<void(const Descriptor&)> index)
      : compressed_(compressed), limit_(limit), index_(std::move(index)) {}

  Descriptor unnamed_copy(const fs::path& folder) const {
    const fs::path path = unfinished_path(folder / "topgan.tar");
    Descriptor file = create(path);
    unlink(path.c_str());
    fill(file, path);
    return file;
  }

  Descriptor cached_copy(const fs::path& folder, const std::string& archive,
                         const std::string& version) const {
    const fs::path path = folder / fmt::format("{}-{}.tar", archive, version);
    if (Descriptor file = sound_copy(path)) return file;

    // The lock only saves work. Where there are no locks, each process unpacks a copy and one of them stays.
    const fs::path lock_path = folder / (archive + ".lock");
    const Descriptor lock(open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    TEMP_FAILURE_RETRY(flock(lock.number(), LOCK_EX));
    const Removal unlock{lock_path};
    if (Descriptor file = sound_copy(path)) return file;

    remove_copies(folder, archive);
    const Removal unfinished{unfinished_path(path)};
    Descriptor file = create(unfinished.path);
    fill(file, path);
    // If the cache was emptied meanwhile, the open file still serves.
    if (fsync(file.number()) == 0 || errno == EINVAL) std::rename(unfinished.path.c_str(), path.c_str());
    return file;
  }

 private:
  Descriptor sound_copy(const fs::path& path) const {
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    try {
      if (file) index_(file);
      return file;
    } catch (const Error&) {
      return Descriptor();
    }
  }

  // Those of earlier versions, and what killed processes left, are each as large as the set.
  static void remove_copies(const fs::path& folder, const std::string& archive) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      const std::string name = entry->path().filename();
      if (name.find(archive + '-') <= 1) unlink(entry->path().c_str());
    }
  }

  void fill(const Descriptor& file, const fs::path& path) const {
    ExpansionLimit limit = limit_;
    Stream stream(compressed_, Stream::Kind::kBytes);
    stream.next();
    std::vector<char> block(size_t{1} << 20);
    while (const size_t size = stream.read(block)) {
      limit.spend(size);
      for (size_t done = 0; done < size;) {
        const ssize_t count = TEMP_FAILURE_RETRY(write(file.number(), &block[done], size - done));
        if (count < 0) fail_to_write(path);
        done += count;
      }
    }
    index_(file);
  }

  const Descriptor& compressed_;
  ExpansionLimit limit_;
  std::function<void(const Descriptor&)> index_;
};

}  // namespace

Descriptor unpack(const Descriptor& compressed, ExpansionLimit limit, const CacheEntry& cache,
                  const std::function<void(const Descriptor&)>& index) {
  const Unpacker unpacker(compressed, limit, index);
  const fs::path temporary_folder = path_from_environment("TMPDIR", "/tmp");
  if (cache.folder.empty()) return unpacker.unnamed_copy(temporary_folder);
  try {
    make_private_folder(cache.folder);
    if (!cache.version) return unpacker.unnamed_copy(cache.folder);
    return unpacker.cached_copy(cache.folder, cache.archive.hex(), cache.version->hex());
  } catch (const WriteError&) {
    return unpacker.unnamed_copy(temporary_folder);
  }
}

}  // namespace topgan::io::tar
