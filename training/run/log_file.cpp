#include "training/run/log_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <sstream>

#include "io/files.h"

namespace topgan::training {

// The file is opened anew each time: cloud drives upload on close, and remove_lines replaces it.
void LogFile::append_bytes(std::string_view bytes) {
  unwritten_.append(bytes);
  const int descriptor = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  while (descriptor >= 0 && !unwritten_.empty()) {
    const ssize_t count = write(descriptor, unwritten_.data(), unwritten_.size());
    if (count < 0 && errno != EINTR) break;
    if (count > 0) unwritten_.erase(0, static_cast<size_t>(count));
  }
  const int reason = errno;
  if (descriptor >= 0) close(descriptor);
  if (descriptor < 0 || !unwritten_.empty())
    throw io::WriteError(path_, std::generic_category().message(reason));
}

void LogFile::remove_lines(const std::function<bool(const std::string& line)>& is_stale) const {
  if (!exists(path_)) return;
  const std::string before = io::read_file(path_);
  std::istringstream lines(before);
  std::string after;
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    if (!is_stale(line)) after.append(line).push_back('\n');
  }
  if (after != before) io::write_file(path_, after);
}

}  // namespace topgan::training
