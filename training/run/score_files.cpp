#include "training/run/score_files.h"

#include <nlohmann/json.hpp>

#include "base/progress_bar.h"
#include "io/files.h"
#include "io/json.h"
#include "training/run/log_file.h"
#include "training/run/plan.h"
#include "training/run/saved_state.h"

namespace topgan::training {

std::string score_line(const metrics::Result& result, const ScoreContext& context) {
  nlohmann::ordered_json line;
  const std::vector<std::string> keys = result.metric.keys();
  for (size_t i = 0; i < keys.size(); ++i) line["results"][keys[i]] = result.values.at(i);
  line["metric"] = result.metric.name;
  line["total_time"] = result.seconds;
  line["total_time_str"] = duration_text(result.seconds);
  line["num_gpus"] = context.processes;
  line["snapshot_pkl"] = context.snapshot ? nlohmann::ordered_json(*context.snapshot) : nlohmann::ordered_json();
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
  if (const auto best = read_best_snapshot(folder); best && best->kimg > kimg)
    remove(folder.best_path(), kept);
}

std::optional<BestSnapshot> read_best_snapshot(const RunFolder& folder) {
  try {
    const nlohmann::json best = io::parse_json(io::read_file(folder.best_path()), "the best snapshot");
    return BestSnapshot{best.at("snapshot"), best.at("metric"), best.at("value"), best.at("kimg")};
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

bool mark_if_best(const RunFolder& folder, const BestSnapshot& candidate, bool is_lower_better) {
  const std::optional<BestSnapshot> best = read_best_snapshot(folder);
  std::error_code missing;
  if (best && best->metric == candidate.metric && exists(folder.path() / best->snapshot, missing) &&
      (is_lower_better ? best->value <= candidate.value : best->value >= candidate.value)) {
    return false;
  }
  const nlohmann::json mark = {{"snapshot", candidate.snapshot},
                               {"metric", candidate.metric},
                               {"value", candidate.value},
                               {"kimg", candidate.kimg}};
  io::write_file(folder.best_path(), json_text(mark, 2) + "\n");
  return true;
}

}  // namespace topgan::training
