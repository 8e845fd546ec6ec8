// A run folder's metric-NAME.jsonl and best-snapshot.json.
#pragma once

#include <optional>

#include "metrics/evaluation.h"
#include "training/report/best_snapshot.h"
#include "training/run/run_folder.h"

namespace topgan::training {

struct ScoreContext {
  int processes = 1;
  std::optional<std::string> snapshot;  // Relative to the run folder, if it lies in one.
  std::optional<double> kimg;
};

// One line of JSON.
std::string score_line(const metrics::Result& result, const ScoreContext& context);

// Drops the scores, and the mark, of what lies past a point that the run goes back to. Throws UserError.
void rewind_scores(const RunFolder& folder, double kimg);

// Marks the candidate, unless a snapshot that is still there is at least as good by the same metric.
// Says whether it did. Throws io::WriteError.
bool mark_if_best(const RunFolder& folder, const BestSnapshot& candidate, bool is_lower_better);

}  // namespace topgan::training
