// The log for TensorBoard.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "job/console/console.h"
#include "training/monitor.h"

namespace topgan::job {

// The events that a run takes over: those of a folder, its own or another, up to a snapshot.
struct EarlierEvents {
  std::filesystem::path folder;
  int64_t images_seen = 0;
};

// Leaves in the folder the earlier events and no others, then starts a new file after them.
// `find_folder` tells where it is at each write. After a failure it warns, and writes no more.
std::unique_ptr<training::Monitor> make_event_log(std::function<std::filesystem::path()> find_folder,
                                                  int64_t images_per_step,
                                                  const std::optional<EarlierEvents>& earlier,
                                                  Console& console);

}  // namespace topgan::job
