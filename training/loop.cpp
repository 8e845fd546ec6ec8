#include "training/loop.h"

namespace topgan::training {
namespace {

// The first tick is one iteration long, so that a run shows signs of life at once.
bool has_filled_tick(const LoopContext& context, const Schedule& schedule) {
  return context.tick == 0 || context.images_seen - context.tick_start_images >= schedule.tick_images;
}

void begin_next_tick(LoopContext& context) {
  ++context.tick;
  context.tick_start_images = context.images_seen;
  context.tick_statistics.zero_();
}

}  // namespace

std::optional<Stop> run_loop(const Schedule& schedule, Trainer& trainer, LoopContext& context,
                             Interruptions& interruptions, Checkpoints& checkpoints, Scorer& scorer,
                             Reporter& reporter) {
  // After the save, so that whatever happens meanwhile costs no training.
  const auto score = [&] {
    const Scorer::Scores scores = scorer.score(context, [&] { return interruptions.wants_to_stop(); });
    if (!scores.empty()) reporter.log_scores(context, scores);
    checkpoints.prune();  // The snapshot that was the best may no longer be.
  };

  std::optional<Stop> stop;
  reporter.start_tick_clock();
  while (context.images_seen < schedule.total_images) {
    const Turn turn = interruptions.next_turn();
    stop = turn.stop;
    if (stop) break;
    if (turn.saves) {
      checkpoints.save(context, SnapshotKind::kRolling);
      reporter.write_report();
    }

    trainer.iterate(turn.reals, context);
    reporter.show_progress(context);

    if (has_filled_tick(context, schedule)) {
      const int64_t tick = context.tick;
      reporter.log_tick(context);
      begin_next_tick(context);
      if (schedule.has_grid(tick)) reporter.draw_grid(context);
      const bool scores = schedule.has_scores(tick) && scorer.would_score(context);
      if ((schedule.has_snapshot(tick) || scores) && context.images_seen < schedule.total_images) {
        checkpoints.save(context,
                         schedule.has_snapshot(tick) ? SnapshotKind::kRegular : SnapshotKind::kRolling);
        if (scores) score();
        reporter.write_report();
      }
      reporter.start_tick_clock();
    }
  }

  // The unfinished tick is logged but stays open, so that a continued run has the ticks of an unbroken one.
  reporter.log_tick(context);
  if (!stop) reporter.draw_grid(context);
  checkpoints.save_last(context, stop ? SnapshotKind::kRolling : SnapshotKind::kRegular);
  if (!stop && scorer.would_score(context)) score();
  reporter.write_report();
  return stop;
}

}  // namespace topgan::training
