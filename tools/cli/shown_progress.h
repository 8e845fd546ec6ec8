#pragma once

#include <unistd.h>

#include <iostream>
#include <memory>

#include "metrics/progress_lines.h"

namespace topgan::tools {

// A bar on a terminal, and a line now and then in a log.
inline io::Progress shown_progress() {
  if (isatty(STDOUT_FILENO) == 0) {
    return metrics::ProgressLines([](const std::string& line) { std::cout << line << "\n"
                                                                          << std::flush; },
                                  std::chrono::seconds(10));
  }
  return [bar = std::make_shared<ProgressBar>()](auto task, auto done, auto total) {
    bar->update(task, done, total);
  };
}

}  // namespace topgan::tools
