// What scores need to know of a series of pictures, gathered in one pass over it.
#pragma once

#include <filesystem>
#include <map>

#include "metrics/extractor.h"
#include "metrics/pictures.h"

namespace topgan::metrics {

using Extractors = std::map<Features, Extractor>;
using Say = std::function<void(const std::string& line)>;

// Of the first `count` pictures: their features' moments (see add_moments), or else all rows, in float32.
struct SummarySpec {
  Features features;
  int64_t count;
  bool is_moments;

  auto operator<=>(const SummarySpec&) const = default;
};

// Summaries of the series that have an identity, in files named for all that decides them.
struct SummaryCache {
  std::filesystem::path folder;
  Say warn;  // If one can't be written.
};

// Fills in each summary, on the host.
using Summaries = std::map<SummarySpec, at::Tensor>;
void summarise(Team& team, std::string_view task, const PictureSeries& pictures, const Extractors& extractors,
               const SummaryCache& cache, Summaries& summaries);

}  // namespace topgan::metrics
