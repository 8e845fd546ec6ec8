#pragma once

#include <mutex>
#include <optional>

#include "base/progress_bar.h"
#include "io/progress.h"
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

  // A bar on a terminal, and elsewhere a line now and then. The console must outlive the result.
  io::Progress progress();

  // The bar alone, for a task that prints lines of its own. Returns the line that it stands in for.
  std::optional<std::string> show_bar(std::string_view task, int64_t done, int64_t total);

 private:
  void print(std::ostream& stream, const std::string& line);

  std::mutex mutex_;
  ProgressBar bar_;
  std::optional<LogFile> log_;
  bool log_is_failing_ = false;
};

}  // namespace topgan::training
