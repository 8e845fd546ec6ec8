// Feature statistics: what scores need to know of a series of pictures, gathered in one pass over it.
#pragma once

#include <filesystem>
#include <map>

#include "base/message.h"
#include "metrics/extractor.h"
#include "metrics/picture_series.h"

namespace topgan::metrics {

using Extractors = std::map<Features, Extractor>;

// Of the first `count` pictures: their features' moments (see add_moments), or else all rows, in float32.
struct StatsSpec {
  Features features;
  int64_t count;
  bool is_moments;

  auto operator<=>(const StatsSpec&) const = default;
};

// Feature statistics of the series that have an identity, in files named for all that decides them.
struct StatsCache {
  std::filesystem::path folder;
  MessageSink warn;  // If one can't be written.
};

// Fills in each entry, on the host.
using FeatureStats = std::map<StatsSpec, at::Tensor>;
void compute_stats(ShardedWork& work, std::string_view task, const PictureSeries& pictures,
                   const Extractors& extractors, const StatsCache& cache, FeatureStats& all_stats);

}  // namespace topgan::metrics
