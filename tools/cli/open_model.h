// For the commands that take a model.
#pragma once

#include <iostream>

#include "base/flags.h"
#include "base/progress_bar.h"
#include "networks/weights/model_file.h"

namespace topgan::tools {

inline Flag cache_dir_flag() {
  return {"cache-dir", Flag::Text{"DIR"}, "Where downloads are kept (default: ~/.cache/topgan)"};
}

// The model that a flag names, downloaded in plain sight if need be.
inline networks::Model open_model(const Flags& flags, std::string_view flag) {
  const auto source = flags.get<std::string>(flag);
  const std::string cache_dir = flags.find<std::string>("cache-dir").value_or("");
  if (const auto url = networks::pending_download(source, cache_dir))
    std::cout << "Downloading " << *url << "\n" << std::flush;
  ProgressBar bar;
  return networks::open_model(source, cache_dir,
                              [&](auto task, auto done, auto total) { bar.update(task, done, total); });
}

}  // namespace topgan::tools
