#pragma once

#include <iostream>
#include <memory>

#include "base/progress_bar.h"
#include "io/progress.h"

namespace topgan::tools {

inline io::Progress shown_progress() {
  return [bar = std::make_shared<ProgressBar>()](auto task, auto done, auto total) {
    if (const auto line = bar->update(task, done, total)) std::cout << *line + "\n" << std::flush;
  };
}

}  // namespace topgan::tools
