#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace topgan {

// Such as "46s", "33m 57s", "1h 25m 16s" or "7d 08h 07m".
std::string duration_text(double seconds);

// A line that is redrawn in place, with the time left. It shows only if standard output is a terminal.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  // Cheap enough to call for every item. A total of 0 is unknown; reaching the total clears the line.
  void update(std::string_view task, int64_t done, int64_t total);

  // Call this before printing anything else.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  bool on_terminal_;
  bool is_shown_ = false;
  std::string task_;
  int64_t first_done_ = 0;
  Clock::time_point first_update_;
  Clock::time_point last_drawn_;
};

}  // namespace topgan
