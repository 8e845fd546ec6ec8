#include "base/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "base/printable.h"
#include "base/text.h"

namespace topgan {
namespace {

constexpr ProgressBar::Clock::duration kRedrawInterval = std::chrono::milliseconds(200);
constexpr size_t kBarWidth = 24;
constexpr auto kEraseLine = "\r\033[K";

size_t terminal_width() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// Past std::cout, which lets no control character through.
void draw_on_stdout(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace

std::string duration_text(double seconds) {
  const long whole = std::lround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  if (whole < 86400) return fmt::format("{}h {:02}m {:02}s", whole / 3600, whole / 60 % 60, whole % 60);
  return fmt::format("{}d {:02}h {:02}m", whole / 86400, whole / 3600 % 24, whole / 60 % 60);
}

ProgressBar::ProgressBar(Clock::duration line_interval, std::function<void(const std::string&)> draw)
    : draw_(draw ? std::move(draw) : draw_on_stdout),
      on_terminal_(isatty(STDOUT_FILENO) != 0),
      interval_(on_terminal_ ? kRedrawInterval : line_interval) {}

std::optional<std::string> ProgressBar::update(std::string_view task, int64_t done, int64_t total) {
  const auto now = Clock::now();
  if (task != task_ || done <= first_done_) {
    task_ = task;
    first_done_ = done;
    first_update_ = last_shown_ = now;
    return std::nullopt;
  }
  const bool is_done = total > 0 && done >= total;
  if (is_done) clear();
  if (is_done || now - last_shown_ < interval_) return std::nullopt;
  last_shown_ = now;

  const std::string count = total > 0
                                ? fmt::format("{} of {}, {} left", done, total, time_left(now, done, total))
                                : fmt::to_string(done);
  if (!on_terminal_) return fmt::format("  {}: {}", task, count);
  std::string bar;
  if (total > 0) {
    const auto filled = static_cast<size_t>(done) * kBarWidth / static_cast<size_t>(total);
    bar = fmt::format("[{}{}] ", std::string(filled, '#'), std::string(kBarWidth - filled, '.'));
  }
  // A line that wrapped could not be erased.
  draw_(kEraseLine + fmt::format("{} {}{}", printable(task), bar, count).substr(0, terminal_width() - 1));
  is_shown_ = true;
  return std::nullopt;
}

std::string ProgressBar::time_left(Clock::time_point now, int64_t done, int64_t total) const {
  const double spent = std::chrono::duration<double>(now - first_update_).count();
  return duration_text(spent * static_cast<double>(total - done) / static_cast<double>(done - first_done_));
}

void ProgressBar::clear() {
  if (is_shown_) draw_(kEraseLine);
  is_shown_ = false;
}

}  // namespace topgan
