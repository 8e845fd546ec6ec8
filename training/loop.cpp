#include "training/loop.h"

#include "base/errors.h"

namespace topgan::training {
namespace {

class Loop : private LoopParts {
 public:
  explicit Loop(const LoopParts& parts) : LoopParts(parts) {}

  std::optional<Stop> run() {
    monitors.notify(&Monitor::on_start, context_);
    monitors.notify(&Monitor::on_tick_start, context_);
    while (!is_finished()) {
      const auto [reals, fault] = fetch();
      const auto [stop, is_save_due] = stop_condition.agree(fault, checkpointer.is_rolling_due());
      if (stop) {
        end(SnapshotKind::kRolling);
        return stop;
      }
      if (is_save_due) save(SnapshotKind::kRolling);

      trainer.iterate(reals);
      monitors.notify(&Monitor::on_iteration, context_);
      if (has_filled_tick()) finish_tick();
    }
    end(SnapshotKind::kRegular);
    return std::nullopt;
  }

 private:
  bool is_finished() const { return context_.images_seen >= schedule.total_images; }

  // The first tick is one iteration long, so that a run shows signs of life at once.
  bool has_filled_tick() const {
    return context_.tick == 0 || context_.images_seen - context_.tick_start_images >= schedule.tick_images;
  }

  std::pair<data::RealBatch, std::optional<DataFault>> fetch() const {
    try {
      return {next_batch(), std::nullopt};
    } catch (const Error& error) {
      return {{}, DataFault{error.what(), error.is_transient()}};
    }
  }

  void finish_tick() {
    report_tick(/*is_complete=*/true);
    const bool has_snapshot = schedule.has_snapshot(context_.tick++);
    context_.tick_start_images = context_.images_seen;
    context_.tick_statistics.zero_();

    if ((has_snapshot || monitors.needs_snapshot()) && !is_finished())
      save(has_snapshot ? SnapshotKind::kRegular : SnapshotKind::kRolling);
    monitors.notify(&Monitor::on_tick_start, context_);
  }

  void report_tick(bool is_complete) {
    const int64_t images = context_.images_seen - std::exchange(reported_images_, context_.images_seen);
    if (images == 0) return;
    TickReport report{read_statistics(context_.tick_statistics), images, is_complete};
    report.set("Progress/tick", static_cast<double>(context_.tick));
    report.set("Progress/kimg", kimg_of(context_.images_seen));
    report.set("Progress/augment", context_.augment_p.item<double>());
    report.set("Progress/topk_k", static_cast<double>(context_.topk_k));
    monitors.notify(&Monitor::add_measurements, report);
    monitors.notify(&Monitor::on_tick, context_, report);
  }

  // Monitors learn of it afterwards, so that whatever happens while they score it costs no training.
  void save(SnapshotKind kind) const {
    checkpointer.save(kind);
    monitors.notify(&Monitor::on_save, context_);
  }

  // The unfinished tick is reported but left open, so a continued run has the ticks of an unbroken one.
  void end(SnapshotKind kind) {
    report_tick(/*is_complete=*/false);
    if (is_finished()) monitors.notify(&Monitor::on_finish, context_);
    checkpointer.save_last(kind);
    monitors.notify(&Monitor::on_save, context_);
    monitors.notify(&Monitor::on_end, context_);
  }

  LoopContext& context_ = trainer.context();
  int64_t reported_images_ = context_.images_seen;
};

}  // namespace

std::optional<Stop> run_loop(const LoopParts& parts) { return Loop(parts).run(); }

}  // namespace topgan::training
