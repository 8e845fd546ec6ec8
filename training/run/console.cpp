#include "training/run/console.h"

#include <iostream>
#include <utility>

#include "io/files.h"

namespace topgan::training {

void Console::copy_to(const std::filesystem::path& log) {
  const std::scoped_lock lock(mutex_);
  log_.emplace(log);
}

void Console::say(const std::string& line) { print(std::cout, line); }

void Console::complain(const std::string& line) { print(std::cerr, line); }

io::Progress Console::progress() {
  return [this](auto task, auto done, auto total) {
    if (const auto line = show_bar(task, done, total)) say(*line);
  };
}

std::optional<std::string> Console::show_bar(std::string_view task, int64_t done, int64_t total) {
  const std::scoped_lock lock(mutex_);
  return bar_.update(task, done, total);
}

void Console::print(std::ostream& stream, const std::string& line) {
  const std::scoped_lock lock(mutex_);
  bar_.clear();
  // The log comes first, so that it has whatever the user has seen.
  try {
    if (log_) log_->append(line);
    log_is_failing_ = false;
  } catch (const io::WriteError& error) {
    if (!std::exchange(log_is_failing_, true)) stream << concat("Warning: ", error.what(), "\n");
  }
  stream << line + "\n" << std::flush;
}

}  // namespace topgan::training
