#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace topgan::training {

// A file that only grows. Several processes may add to it.
class LogFile {
 public:
  explicit LogFile(std::filesystem::path path) : path_(std::move(path)) {}

  // Both throw io::WriteError. What could not be written waits for the next call, so a disk that was full for
  // a while costs no line.
  void append(std::string_view line) { append_bytes(std::string(line) + '\n'); }
  void append_bytes(std::string_view bytes);

  // Removes the lines that `is_stale` picks, and a last one that was cut off.
  void remove_lines(const std::function<bool(const std::string& line)>& is_stale) const;

 private:
  std::filesystem::path path_;
  std::string unwritten_;
};

}  // namespace topgan::training
