// Which metrics are computed, and against what. `train` and `calc_metrics` have the flags in common.
#pragma once

#include "data/training_set.h"
#include "metrics/evaluation.h"

namespace topgan::job {

struct MetricChoice {
  std::string names;  // As --metrics takes them.
  Messages notes;
};

// Has `check` try the wanted metrics. If it throws Error, metrics that --metrics names are refused, and
// a default is replaced: a GPU's by a CPU's, and that by fd_pixels.
MetricChoice confirm_metrics(const std::string& wanted, bool is_default, int64_t channels,
                             const std::function<void(const std::vector<metrics::Metric>&)>& check);

struct ScoringSetup {
  ImageSpec image;
  int64_t reals = 0;
  bool on_gpu = false;
  bool may_download = true;
  bool checks_memorisation = false;  // Beside the default metric.
};

// Those of --metrics, or the device's default, with their networks fetched and tried. Throws Error.
MetricChoice choose_metrics(const std::optional<std::string>& names, const metrics::Sources& sources,
                            const ScoringSetup& setup, const MessageSink& announce,
                            const io::Progress& progress);

// Only the check of memorisation uses the set's subset. `options` are those that it was opened with.
metrics::Reals reals_of(const data::TrainingSet& set, const data::DataOptions& options);

}  // namespace topgan::job
