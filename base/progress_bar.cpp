#include "base/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "base/text.h"

namespace topgan {
namespace {

constexpr auto kRedrawInterval = std::chrono::milliseconds(200);
constexpr size_t kBarWidth = 24;
constexpr auto kEraseLine = "\r\033[K";

size_t terminal_width() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string duration_text(double seconds) {
  const long whole = std::lround(seconds);
  if (whole < 60) return formatted("%lds", whole);
  if (whole < 3600) return formatted("%ldm %02lds", whole / 60, whole % 60);
  if (whole < 86400) return formatted("%ldh %02ldm %02lds", whole / 3600, whole / 60 % 60, whole % 60);
  return formatted("%ldd %02ldh %02ldm", whole / 86400, whole / 3600 % 24, whole / 60 % 60);
}

ProgressBar::ProgressBar() : on_terminal_(isatty(STDOUT_FILENO) != 0) {}

void ProgressBar::update(std::string_view task, int64_t done, int64_t total) {
  if (!on_terminal_) return;
  const auto now = Clock::now();
  if (task != task_) {
    task_ = task;
    first_done_ = done;
    first_update_ = last_drawn_ = now;
  }
  if (total > 0 && done >= total) clear();
  if ((total > 0 && done >= total) || now - last_drawn_ < kRedrawInterval) return;

  std::string line = concat(task, " ", done);
  if (total > 0) {
    const auto filled = static_cast<size_t>(done) * kBarWidth / static_cast<size_t>(total);
    line = concat(task, " [", std::string(filled, '#'), std::string(kBarWidth - filled, '.'), "] ", done, "/",
                  total);
  }
  if (total > 0 && done > first_done_) {
    const double spent = std::chrono::duration<double>(now - first_update_).count();
    const double left = spent * static_cast<double>(total - done) / static_cast<double>(done - first_done_);
    line += concat(", ", duration_text(left), " left");
  }
  // A line that wrapped could not be erased.
  std::cout << kEraseLine << line.substr(0, terminal_width() - 1) << std::flush;
  last_drawn_ = now;
  is_shown_ = true;
}

void ProgressBar::clear() {
  if (is_shown_) std::cout << kEraseLine << std::flush;
  is_shown_ = false;
}

}  // namespace topgan
