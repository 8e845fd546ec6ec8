#include "tools/calc_metrics/whole_run.h"

#include "job/folder/score_files.h"
#include "job/report/history.h"

namespace topgan::tools {

std::vector<Flags> unscored_snapshots(const Flags& flags, const std::vector<metrics::Metric>& chosen,
                                      bool has_other_data, const MessageSink& tell) {
  job::RunHistory history = job::read_history(flags.get<std::string>("network"));
  std::vector<Flags> pending;
  for (const auto& [kimg, file] : history.snapshots) {
    std::vector<std::string> names;
    for (const metrics::Metric& metric : chosen) {
      if (has_other_data || !history.scores[metric.keys()[0]].contains(kimg)) names.push_back(metric.name);
    }
    if (names.empty()) continue;
    pending.push_back(flags);
    pending.back().set_value("network", file.string());
    pending.back().set("metrics", join(names, ","));
  }
  tell(note("The run has {}, of which {} are scored already.",
            counted(std::ssize(history.snapshots), "snapshot"), history.snapshots.size() - pending.size()));
  return pending;
}

void update_best(const Flags& flags, const std::vector<metrics::Metric>& chosen, const MessageSink& tell) {
  const job::RunFolder folder(flags.get<std::string>("network"));
  const job::RunHistory before = job::read_history(folder.path());
  std::vector<metrics::Metric> eligible = chosen;
  std::erase_if(eligible, [&](const metrics::Metric& metric) {
    return before.best && metric.keys()[0] != before.best->metric;
  });
  const auto deciding = metrics::deciding_metric(eligible, before.channels);
  if (!deciding) return;
  job::mark_best_anew(folder, *deciding);
  if (const auto after = job::read_history(folder.path()).best; after && after != before.best) {
    tell(note("The best is {}, with {} {:.5g}.", after->snapshot, after->metric, after->value));
  }
}

}  // namespace topgan::tools
