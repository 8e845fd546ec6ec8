#include "job/monitors/reporting.h"

#include "job/monitors/disk_use.h"
#include "job/monitors/event_log.h"
#include "job/monitors/grid_monitor.h"
#include "job/monitors/health.h"
#include "job/monitors/logs.h"
#include "job/monitors/report_monitor.h"
#include "job/monitors/timing.h"
#include "job/options/hyperparameters.h"

namespace topgan::job {
namespace {

constexpr int64_t kKimg = 1000;

// The run folder whose history this run carries on, if its snapshot still lies in one.
std::optional<EarlierEvents> earlier_history(const Plan& plan, const RunFolder& folder) {
  if (plan.start != Start::kContinue && plan.start != Start::kContinueInPlace) return std::nullopt;
  const int64_t images_seen = plan.context.images_seen;
  if (plan.start == Start::kContinueInPlace) return EarlierEvents{folder.path(), images_seen};
  std::error_code missing;
  const RunFolder source(std::filesystem::canonical(plan.model, missing).parent_path());
  if (missing || !exists(source.stats_path(), missing)) return std::nullopt;
  return EarlierEvents{source.path(), images_seen};
}

ResumeNote resume_note_of(const Plan& plan, const RunFolder& folder,
                          const std::optional<EarlierEvents>& earlier) {
  ResumeNote note = earlier ? read_resume_note(earlier->folder) : ResumeNote();
  std::error_code unknown;
  if (plan.start != Start::kContinueInPlace) {
    note.start_kimg = training::kimg_of(plan.context.images_seen);
    note.earlier_folder = earlier ? proximate(earlier->folder, folder.path(), unknown) : "";
  }
  // Steps are whole numbers, so ticks of less than a kimg would share them.
  if (note.images_per_step <= 0) {
    note.images_per_step = schedule_of(*plan.settings.flags()).tick_images < kKimg ? 1 : kKimg;
  }
  return note;
}

}  // namespace

void add_reporting(training::Monitors& monitors, const Plan& plan, const training::Hyperparameters& hparams,
                   const training::Trainer& trainer, const data::TrainingSet& set, OutputFolder& folder,
                   Console& console) {
  const RunFolder first = folder.get();
  const std::optional<EarlierEvents> earlier = earlier_history(plan, first);
  ResumeNote note = resume_note_of(plan, first, earlier);
  const RunConfig config = *plan.settings.flags();
  const auto find_folder = [&folder] { return folder.get().path(); };
  Grid grid(set, trainer.averaged_generator(), plan.settings);
  note.grid_rows = grid.row_names();
  note.grid_classes = grid.row_classes();
  report_disk_use(plan, trainer.state_dict().tensors, grid.bytes(), console);

  // The time of an unfinished tick counts too, so it is read before the logs drop that tick.
  monitors.add(make_timing_monitor(trainer, logged_seconds(first)));
  rewind_ticks(first, plan.context, console);
  monitors.add(make_stats_log(folder));
  monitors.add(make_console_log(schedule_of(config).total_images,
                                config.topk_gamma ? config.batch : std::nullopt, console));
  monitors.add(make_event_log(find_folder, note.images_per_step, earlier, console));
  // After the logs, which then show the tick that diverged, and before a grid is drawn of it.
  monitors.add(make_health_monitor(trainer, HealthWatch(hparams.ada, set.class_names()), console));
  GridMonitor& grids = monitors.add(
      std::make_unique<GridMonitor>(plan, std::move(grid), earlier.has_value(), folder, monitors, console));
  monitors.add(make_report_monitor(note, folder, [&grids] { grids.restore_reals(); }, console));
}

}  // namespace topgan::job
