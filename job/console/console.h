#pragma once

#include <mutex>
#include <optional>

#include "base/message.h"
#include "base/progress_bar.h"
#include "io/progress.h"
#include "job/console/log_file.h"
#include "job/console/terminal.h"

namespace topgan::job {

// What the user reads: lines on standard output, a copy of them in log.txt, and a progress bar. Thread-safe.
class Console {
 public:
  Console();

  void copy_to(LogFile log);

  // Writes the lines that a full disk has held back, if it now has room.
  void flush_log();

  void say(const std::string& line);
  void say(const Message& message) { say(message.shown()); }
  void say(const Messages& messages);
  void warn(std::string text) { say(Message{Severity::kWarning, std::move(text)}); }

  // On standard error.
  void complain(const Message& message);

  // A bar on a terminal, and elsewhere a line now and then. The console must outlive the result.
  io::Progress progress();

  // The bar alone, for a task that prints lines of its own. Returns the line that it stands in for.
  std::optional<std::string> show_bar(std::string_view task, int64_t done, int64_t total);

 private:
  void print(Terminal::Stream stream, const std::string& line);
  void log(Terminal::Stream stream, std::string_view text);

  std::mutex mutex_;
  Terminal terminal_;
  ProgressBar bar_;
  std::optional<LogFile> log_;
  bool log_is_failing_ = false;
};

}  // namespace topgan::job
