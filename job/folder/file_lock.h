#pragma once

#include <chrono>
#include <filesystem>

namespace topgan::job {

// An advisory lock on a file, which is made if need be, or on a folder. It ends with this object or with the
// process, however that dies.
class FileLock {
 public:
  // Waits that long for another holder, who may be in the middle of dying.
  FileLock(const std::filesystem::path& path, std::chrono::seconds patience);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  // False also where the file system has no locks, so that runs there still work.
  bool is_held_by_another() const { return is_held_by_another_; }

 private:
  int descriptor_;
  bool is_held_by_another_ = false;
};

// Makes --outdir if need be, and waits for this job's turn to look through it and take a folder. Two copies
// of a job that start together must not each make one. Throws io::WriteError.
FileLock lock_outdir(const std::filesystem::path& outdir);

}  // namespace topgan::job
