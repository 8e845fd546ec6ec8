// Which metrics are computed, and against what. `train` and `calc_metrics` have the flags in common.
#pragma once

#include "metrics/evaluation.h"
#include "training/data/training_set.h"

namespace topgan::training {

struct MetricChoice {
  std::string names;               // As --metrics takes them.
  std::vector<std::string> notes;  // For the user.
};

// Has `check` try the wanted metrics. If it throws UserError, metrics that --metrics names are refused, and
// a default gives way to fd_pixels.
MetricChoice confirm_metrics(const Flags& flags, const std::string& wanted,
                             const std::function<void(const std::vector<metrics::Metric>&)>& check);

struct MetricCircumstances {
  networks::ImageSpec image;
  int64_t reals = 0;
  bool on_gpu = false;
  bool may_download = true;
};

// Those of --metrics, or the device's default, with their networks fetched and tried. Throws UserError.
MetricChoice choose_metrics(const Flags& flags, const MetricCircumstances& circumstances,
                            const metrics::Say& announce, const io::Progress& progress);

// All of the set's pictures, whatever its subset. `options` are those that it was opened with.
metrics::Reals reals_of(const TrainingSet& set, const DataOptions& options);

}  // namespace topgan::training
