#pragma once

#include <optional>

#include "training/options/schedule.h"
#include "training/run/checkpoints.h"
#include "training/run/interruptions.h"
#include "training/run/reporter.h"
#include "training/run/scorer.h"
#include "training/trainer.h"

namespace topgan::training {

// Every process of a job runs this.
struct Loop {
  Schedule schedule;
  Trainer& trainer;
  LoopContext& context;
  Interruptions& interruptions;
  Checkpoints& checkpoints;
  Scorer& scorer;
  Reporter& reporter;

  // Trains from the context to the schedule's end, or else says what stopped it. Either way it saves.
  std::optional<Stop> run() const;

 private:
  bool is_finished() const { return context.images_seen >= schedule.total_images; }
  bool has_filled_tick() const;
  void finish_tick() const;
  void save(SnapshotKind kind, bool with_scores) const;
  void score() const;
  void end_early() const;
  void end_at_goal() const;
};

}  // namespace topgan::training
