// What --all-snapshots has left to score.
#pragma once

#include "base/flags.h"
#include "metrics/metric.h"

namespace topgan::tools {

// The flags again for each of the run's snapshots that lacks a score, oldest first, with the metrics that it
// lacks. The run's scores count as done only against its own data.
std::vector<Flags> unscored_snapshots(const Flags& flags, const std::vector<metrics::Metric>& chosen,
                                      bool has_other_data, const MessageSink& tell);

// Chooses the run's best snapshot again, if its deciding metric is among these, or if it has none.
void update_best(const Flags& flags, const std::vector<metrics::Metric>& chosen, const MessageSink& tell);

}  // namespace topgan::tools
