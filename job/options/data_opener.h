#pragma once

#include <memory>
#include <optional>

#include "data/training_set.h"
#include "job/options/settings.h"
#include "records/migrations.h"

namespace topgan::job {

// What a model or an earlier run says of the data, where the flags don't.
struct DataDefaults {
  std::optional<ImageSize> size;
  std::optional<int64_t> channels;
  std::optional<bool> is_alpha_data;  // Only for four channels.
  std::optional<io::Window> window;
  data::ModelClasses classes;
};

// For opening a run's data as the run does.
DataDefaults data_defaults_of(const Settings& settings);

// Opens the data that flags name. Planning a run asks for the same data several times, so the last is kept.
class DataOpener {
 public:
  explicit DataOpener(io::Progress progress = {}, bool fills_cache = true, bool on_cpu = false)
      : progress_(std::move(progress)), fills_cache_(fills_cache), on_cpu_(on_cpu) {}

  // The result lasts until the next call.
  const data::TrainingSet& open(const Flags& flags, const DataDefaults& defaults = {});

  // The same for a run's data, with the run's class numbers.
  struct RunData {
    const data::TrainingSet& set;
    records::DataMatch match;
  };
  RunData open_for(const Settings& run, const Flags& flags, DataDefaults defaults);

 private:
  io::Progress progress_;
  bool fills_cache_;
  bool on_cpu_;  // The default recipe then takes smaller pictures.
  data::DataOptions options_;
  std::unique_ptr<data::TrainingSet> set_;
};

}  // namespace topgan::job
