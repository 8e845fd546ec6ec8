#pragma once

#include <memory>
#include <optional>

#include "base/flags.h"
#include "training/data/training_set.h"

namespace topgan::training {

// Opens the data that flags name. Planning a run asks for the same data several times, so the last is kept.
class DataOpener {
 public:
  explicit DataOpener(io::Progress progress = {}) : progress_(std::move(progress)) {}

  // The pictures are fitted to what is given. The result lasts until the next call.
  const TrainingSet& open(const Flags& flags, std::optional<int64_t> resolution = {},
                          std::optional<int64_t> channels = {});

 private:
  io::Progress progress_;
  DataOptions options_;
  std::unique_ptr<TrainingSet> set_;
};

}  // namespace topgan::training
