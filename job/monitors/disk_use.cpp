#include "job/monitors/disk_use.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "job/folder/checkpoints.h"
#include "job/options/hyperparameters.h"
#include "metrics/metric.h"
#include "training/schedule.h"

namespace topgan::job {
namespace {

constexpr double kLogBytesPerTick = 3000;

std::string size_text(double bytes) {
  constexpr std::array kUnits = {"kB", "MB", "GB", "TB"};
  const double thousands = std::clamp<double>(std::floor(std::log10(bytes) / 3), 1, kUnits.size());
  return fmt::format("{:.1f} {}", bytes / std::pow(1000, thousands), kUnits.at(std::lround(thousands) - 1));
}

}  // namespace

void report_disk_use(const Plan& plan, const networks::NamedTensors& state, int64_t grid_bytes,
                     Console& console) {
  const TrainFlags flags = plan.settings.flags();
  const training::Schedule schedule = schedule_of(*flags);
  const auto batch = flags->batch.value();
  const int64_t tick_images = (schedule.tick_images + batch - 1) / batch * batch;
  const int64_t ticks = (schedule.total_images - plan.context.images_seen) / tick_images;
  const auto count_every = [&](int64_t interval) {
    return (ticks / interval) + 2;
  };  // With the first and the last.

  // A pruned snapshot goes only when the next one is whole.
  const int64_t regular =
      std::min(count_every(schedule.snapshot_ticks), flags->kept_snapshots.value_or(INT32_MAX) + 1);
  const bool scores = !metrics::parse_metrics(plan.metrics).empty();
  const bool scores_between = scores && schedule.score_ticks % schedule.snapshot_ticks != 0;
  const bool has_rolling = flags->save_minutes > 0 || scores_between;
  const bool best_is_extra = scores_between || (scores && flags->kept_snapshots);
  const int64_t snapshots =
      regular + (has_rolling ? Checkpoints::kRollingSnapshots : 0) + (best_is_extra ? 1 : 0);
  const int64_t grids = 2 + count_every(schedule.grid_ticks.value_or(
                                std::min(training::Schedule::kDefaultGridTicks, schedule.snapshot_ticks)));
  double snapshot_bytes = 0;
  for (const auto& [name, tensor] : state) snapshot_bytes += static_cast<double>(tensor.nbytes());
  const double needed = (static_cast<double>(snapshots) * snapshot_bytes) +
                        (static_cast<double>(grids) * static_cast<double>(grid_bytes)) +
                        (static_cast<double>(ticks) * kLogBytesPerTick);
  console.say(fmt::format("Disk:         up to {}, for {} snapshots of {} and {} grids", size_text(needed),
                          snapshots, size_text(snapshot_bytes), grids));

  std::error_code unknown;
  const auto free = static_cast<double>(std::filesystem::space(plan.folder, unknown).available);
  if (!unknown && free < needed) {
    console.say(
        warning("The disk has only {} free. Make room, or write less with --keep, --snap and --image-snap.",
                size_text(free)));
  }
}

}  // namespace topgan::job
