#pragma once

#include <chrono>
#include <utility>

#include "base/progress_bar.h"
#include "base/text.h"
#include "io/progress.h"

namespace topgan::metrics {

// Progress for a log or a notebook, which show no bar: a line whenever the interval has passed.
class ProgressLines {
 public:
  using Clock = std::chrono::steady_clock;

  explicit ProgressLines(std::function<void(const std::string&)> say,
                         Clock::duration interval = std::chrono::seconds(30))
      : say_(std::move(say)), interval_(interval) {}

  void operator()(std::string_view task, int64_t done, int64_t total) {
    const Clock::time_point now = Clock::now();
    if (std::exchange(task_, task) != task || done == 0) task_start_ = now;
    if (done == 0 || done >= total || now - last_line_ < interval_) return;
    const double spent = std::chrono::duration<double>(now - task_start_).count();
    const double left = spent * static_cast<double>(total - done) / static_cast<double>(done);
    say_(concat("  ", task, ": ", done, " of ", total, ", ", duration_text(left), " left"));
    last_line_ = now;
  }

 private:
  std::function<void(const std::string&)> say_;
  Clock::duration interval_;
  std::string task_;
  Clock::time_point last_line_ = Clock::now();
  Clock::time_point task_start_ = last_line_;
};

}  // namespace topgan::metrics
