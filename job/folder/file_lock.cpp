#include "job/folder/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "io/files.h"

namespace topgan::job {

// NFS locks only files that are open for writing.
FileLock::FileLock(const std::filesystem::path& path, std::chrono::seconds patience)
    : descriptor_(open(path.c_str(), O_CLOEXEC | (is_directory(path) ? O_RDONLY : O_RDWR | O_CREAT), 0666)) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (descriptor_ >= 0 && flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    is_held_by_another_ = std::chrono::steady_clock::now() >= deadline;
    if (is_held_by_another_) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

FileLock::~FileLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

FileLock lock_outdir(const std::filesystem::path& outdir) {
  io::make_folders(outdir);
  return {outdir, std::chrono::seconds(60)};
}

}  // namespace topgan::job
