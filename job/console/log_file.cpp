#include "job/console/log_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <sstream>

#include "io/files.h"

namespace topgan::job {

void LogFile::append_bytes(std::string_view bytes) {
  unwritten_.append(bytes);
  flush();
}

// The file is opened anew each time: cloud drives upload on close, and remove_lines replaces it.
void LogFile::flush() {
  if (unwritten_.empty()) return;
  const std::optional<std::filesystem::path> path = locate_();
  if (!path) return;
  const auto failure = [&](int reason) {
    return io::WriteError(*path, std::generic_category().message(reason));
  };
  const int descriptor = open(path->c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor < 0) throw failure(errno);

  const off_t earlier_size = lseek(descriptor, 0, SEEK_END);
  size_t written = 0;
  int reason = 0;
  while (written < unwritten_.size() && reason == 0) {
    const ssize_t count = write(descriptor, unwritten_.data() + written, unwritten_.size() - written);
    if (count < 0 && errno != EINTR) reason = errno;
    if (count > 0) written += static_cast<size_t>(count);
  }
  // NFS tells of a full disk or quota only now, and not how much arrived.
  if (close(descriptor) != 0) {
    reason = errno;
    if (truncate(path->c_str(), earlier_size) == 0) written = 0;
  }
  unwritten_.erase(0, written);
  if (reason != 0) throw failure(reason);
}

std::vector<std::string> remove_lines(const std::filesystem::path& path,
                                      const std::function<bool(const std::string& line)>& is_stale) {
  if (std::error_code missing; !exists(path, missing)) return {};
  const std::string before = io::read_file(path);
  std::istringstream lines(before);
  std::string after;
  std::vector<std::string> removed;
  size_t end_of_kept = 0;
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    if (is_stale(line)) {
      removed.push_back(line);
      continue;
    }
    after.append(line).push_back('\n');
    end_of_kept = static_cast<size_t>(lines.tellg());
  }
  std::error_code uncut;
  if (end_of_kept < before.size()) resize_file(path, end_of_kept, uncut);
  if (uncut || after.size() < end_of_kept) io::write_file(path, after);
  return removed;
}

}  // namespace topgan::job
