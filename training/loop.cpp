#include "training/loop.h"

namespace topgan::training {

std::optional<Stop> Loop::run() const {
  reporter.start_tick_clock();
  while (!is_finished()) {
    const auto [stop, is_save_due, reals] = interruptions.next_turn();
    if (stop) {
      end_early();
      return stop;
    }
    if (is_save_due) save(SnapshotKind::kRolling, /*with_scores=*/false);

    trainer.iterate(reals, context);
    reporter.show_progress(context);
    if (has_filled_tick()) finish_tick();
  }
  end_at_goal();
  return std::nullopt;
}

// The first tick is one iteration long, so that a run shows signs of life at once.
bool Loop::has_filled_tick() const {
  return context.tick == 0 || context.images_seen - context.tick_start_images >= schedule.tick_images;
}

void Loop::finish_tick() const {
  reporter.log_tick(context);
  const int64_t tick = context.tick++;
  context.tick_start_images = context.images_seen;
  context.tick_statistics.zero_();

  if (schedule.has_grid(tick)) reporter.draw_grid(context);
  const bool are_scores_due = schedule.has_scores(tick) && scorer.would_score(context);
  if ((schedule.has_snapshot(tick) || are_scores_due) && !is_finished()) {
    save(schedule.has_snapshot(tick) ? SnapshotKind::kRegular : SnapshotKind::kRolling, are_scores_due);
  }
  checkpoints.check_folder();
  reporter.start_tick_clock();
}

// Scores come after the save, so that whatever happens meanwhile costs no training.
void Loop::save(SnapshotKind kind, bool with_scores) const {
  checkpoints.save(context, kind);
  if (with_scores) score();
  reporter.write_report();
}

void Loop::score() const {
  const Scorer::Scores scores = scorer.score(context, [&] { return interruptions.wants_to_stop(); });
  if (!scores.empty()) reporter.log_scores(context, scores);
  checkpoints.prune();  // The snapshot that was the best may no longer be.
}

// Both ends log the unfinished tick but leave it open, so a continued run has the ticks of an unbroken one.
void Loop::end_early() const {
  reporter.log_tick(context);
  checkpoints.save_last(context, SnapshotKind::kRolling);
  reporter.write_report();
}

void Loop::end_at_goal() const {
  reporter.log_tick(context);
  reporter.draw_grid(context);
  checkpoints.save_last(context, SnapshotKind::kRegular);
  if (scorer.would_score(context)) score();
  reporter.write_report();
}

}  // namespace topgan::training
