#pragma once

#include <functional>
#include <optional>

#include "training/monitor.h"
#include "training/schedule.h"
#include "training/stop_condition.h"
#include "training/trainer.h"

namespace topgan::training {

enum class SnapshotKind : uint8_t {
  kRegular,  // Of the schedule, or of the run's end.
  kRolling,  // Of the clock, or of a stop. Later ones replace it.
};

// Saves the trainer's state. All processes call it together.
class Checkpointer {
 public:
  virtual ~Checkpointer() = default;

  // By this process's own clock and files.
  virtual bool is_rolling_due() const = 0;

  // A failure may be left for the next save to make up for, except that of the last.
  virtual void save(SnapshotKind kind) = 0;
  virtual void save_last(SnapshotKind kind) = 0;
};

struct LoopParts {
  Schedule schedule;
  Trainer& trainer;
  std::function<data::RealBatch()> next_batch;  // May throw Error.
  StopCondition& stop_condition;
  Checkpointer& checkpointer;
  const Monitors& monitors;
};

// Trains from the trainer's context to the schedule's end, or else says what stopped it. Either way it saves.
// Every process of a job calls this.
std::optional<Stop> run_loop(const LoopParts& parts);

}  // namespace topgan::training
