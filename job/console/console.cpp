#include "job/console/console.h"

#include <utility>

#include "base/printable.h"
#include "io/files.h"

namespace topgan::job {

using Stream = Terminal::Stream;

Console::Console()
    : bar_(std::chrono::seconds(30),
           [this](const std::string& text) { terminal_.write(Stream::kOutput, text); }) {}

void Console::copy_to(LogFile log) {
  const std::scoped_lock lock(mutex_);
  log_ = std::move(log);
}

void Console::flush_log() {
  const std::scoped_lock lock(mutex_);
  log(Stream::kOutput, "");
}

void Console::say(const std::string& line) { print(Stream::kOutput, line); }

void Console::say(const Messages& messages) {
  for (const Message& message : messages) say(message);
}

void Console::complain(const Message& message) { print(Stream::kError, message.shown()); }

io::Progress Console::progress() {
  return [this](auto task, auto done, auto total) {
    if (const auto line = show_bar(task, done, total)) say(*line);
  };
}

std::optional<std::string> Console::show_bar(std::string_view task, int64_t done, int64_t total) {
  const std::scoped_lock lock(mutex_);
  if (terminal_.is_behind()) return std::nullopt;
  return bar_.update(task, done, total);
}

void Console::print(Stream stream, const std::string& line) {
  const std::string text = printable_lines(line) + '\n';
  const std::scoped_lock lock(mutex_);
  bar_.clear();
  log(stream, text);  // First, so that it has whatever the user has seen.
  terminal_.write(stream, text);
}

void Console::log(Stream stream, std::string_view text) {
  try {
    if (log_) log_->append_bytes(text);
    log_is_failing_ = false;
  } catch (const io::WriteError& error) {
    if (!std::exchange(log_is_failing_, true))
      terminal_.write(stream, warning("{}", printable(error.what())).shown() + '\n');
  }
}

}  // namespace topgan::job
