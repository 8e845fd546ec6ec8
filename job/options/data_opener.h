#pragma once

#include <memory>
#include <optional>

#include "data/training_set.h"
#include "job/options/run_config.h"

namespace topgan::job {

// Opens the data that flags name. Planning a run asks for the same data several times, so the last is kept.
class DataOpener {
 public:
  explicit DataOpener(io::Progress progress = {}) : progress_(std::move(progress)) {}

  // The pictures are fitted to what is given. The result lasts until the next call.
  const data::TrainingSet& open(const RunConfig& config, std::optional<int64_t> resolution = {},
                                std::optional<int64_t> channels = {});

 private:
  io::Progress progress_;
  data::DataOptions options_;
  std::unique_ptr<data::TrainingSet> set_;
};

}  // namespace topgan::job
