#include "training/run/score_files.h"

#include <nlohmann/json.hpp>

#include "base/progress_bar.h"
#include "training/run/log_file.h"
#include "training/run/plan.h"

namespace topgan::training {

std::string score_line(const metrics::Result& result, const ScoreContext& context) {
  nlohmann::ordered_json line;
  const std::vector<std::string> keys = result.metric.keys();
  for (size_t i = 0; i < keys.size(); ++i) line["results"][keys[i]] = result.values.at(i);
  line["metric"] = result.metric.name;
  line["total_time"] = result.seconds;
  line["total_time_str"] = duration_text(result.seconds);
  line["num_gpus"] = context.processes;
  line["snapshot_pkl"] =
      context.snapshot ? nlohmann::ordered_json(*context.snapshot) : nlohmann::ordered_json();
  line["timestamp"] = wall_clock();
  if (context.kimg) line["kimg"] = *context.kimg;
  return line.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

void rewind_scores(const RunFolder& folder, double kimg) {
  for (const std::filesystem::path& file : folder.score_files()) {
    LogFile(file).remove_lines([&](const std::string& text) {
      const auto line = nlohmann::json::parse(text, nullptr, false);
      return line.contains("kimg") && line["kimg"].is_number() && line["kimg"].get<double>() > kimg;
    });
  }
  std::error_code kept;  // It then protects one snapshot too many.
  if (const auto best = read_best_snapshot(folder.path()); best && best->kimg > kimg)
    remove(folder.path() / kBestSnapshotName, kept);
}

bool mark_if_best(const RunFolder& folder, const BestSnapshot& candidate, bool is_lower_better) {
  const std::optional<BestSnapshot> best = read_best_snapshot(folder.path());
  std::error_code missing;
  if (best && best->metric == candidate.metric && exists(folder.path() / best->snapshot, missing) &&
      (is_lower_better ? best->value <= candidate.value : best->value >= candidate.value)) {
    return false;
  }
  write_best_snapshot(folder.path(), candidate);
  return true;
}

}  // namespace topgan::training
