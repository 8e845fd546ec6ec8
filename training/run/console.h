#pragma once

#include <mutex>
#include <optional>

#include "base/progress_bar.h"
#include "training/run/log_file.h"

namespace topgan::training {

// What the user reads: lines on standard output, a copy of them in log.txt, and a progress bar. Thread-safe.
class Console {
 public:
  void copy_to(const std::filesystem::path& log);

  void say(const std::string& line);
  void warn(const std::string& line) { say("Warning: " + line); }

  // On standard error.
  void complain(const std::string& line);

  void show_progress(std::string_view task, int64_t done, int64_t total);

 private:
  void print(std::ostream& stream, const std::string& line);

  std::mutex mutex_;
  ProgressBar bar_;
  std::optional<LogFile> log_;
  bool log_is_failing_ = false;
};

}  // namespace topgan::training
