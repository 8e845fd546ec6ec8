#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace topgan {

// Such as "46s", "33m 57s", "1h 25m 16s" or "7d 08h 07m".
std::string duration_text(double seconds);

// How far a task has come, and the time left. On a terminal it is a line that is redrawn in place.
class ProgressBar {
 public:
  using Clock = std::chrono::steady_clock;

  // The bar goes to `draw`, or else to standard output.
  explicit ProgressBar(Clock::duration line_interval = std::chrono::seconds(30),
                       std::function<void(const std::string&)> draw = {});
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  // Cheap enough to call for every item. A total of 0 is unknown; reaching the total clears the bar.
  // A log or a notebook can't show a bar, so there it returns a line to print once in each interval.
  std::optional<std::string> update(std::string_view task, int64_t done, int64_t total);

  // Call this before printing anything else.
  void clear();

 private:
  std::string time_left(Clock::time_point now, int64_t done, int64_t total) const;

  std::function<void(const std::string&)> draw_;
  bool on_terminal_;
  Clock::duration interval_;
  bool is_shown_ = false;
  std::string task_;
  int64_t first_done_ = 0;
  Clock::time_point first_update_;
  Clock::time_point last_shown_ = Clock::now();
};

}  // namespace topgan
