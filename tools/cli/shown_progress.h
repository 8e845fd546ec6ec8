#pragma once

#include <unistd.h>

#include <iostream>
#include <memory>

#include "base/progress_bar.h"
#include "io/progress.h"

namespace topgan::tools {

// A bar on a terminal, and a line now and then in a log.
inline io::Progress shown_progress() {
  using Clock = std::chrono::steady_clock;
  constexpr auto kLineInterval = std::chrono::seconds(10);
  if (isatty(STDOUT_FILENO) != 0) {
    return [bar = std::make_shared<ProgressBar>()](auto task, auto done, auto total) {
      bar->update(task, done, total);
    };
  }
  return [=, next_line = Clock::now() + kLineInterval](auto task, auto done, auto total) mutable {
    if (Clock::now() < next_line) return;
    next_line = Clock::now() + kLineInterval;
    std::cout << task << ' ' << done << (total > 0 ? "/" + std::to_string(total) : "") << '\n' << std::flush;
  };
}

}  // namespace topgan::tools
