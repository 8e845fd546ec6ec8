#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace topgan::job {

// A file that only grows. Several processes may add to it.
class LogFile {
 public:
  // Tells where the file is by now. While it is nowhere, what is appended waits.
  using Locator = std::function<std::optional<std::filesystem::path>()>;

  explicit LogFile(Locator locate) : locate_(std::move(locate)) {}
  explicit LogFile(const std::filesystem::path& path) : locate_([path] { return path; }) {}

  // All three throw io::WriteError. What could not be written waits for the next call, so a disk that was
  // full for a while costs no line.
  void append(std::string_view line) { append_bytes(std::string(line) + '\n'); }
  void append_bytes(std::string_view bytes);
  void flush();

 private:
  Locator locate_;
  std::string unwritten_;
};

// Removes the lines that `is_stale` picks, and a last one that was cut off. Those at the end go even on a
// full disk. Returns the picked lines. Throws Error.
std::vector<std::string> remove_lines(const std::filesystem::path& path,
                                      const std::function<bool(const std::string& line)>& is_stale);

}  // namespace topgan::job
