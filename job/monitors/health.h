// Notices training that has gone wrong.
#pragma once

#include <optional>

#include "job/console/console.h"
#include "training/monitor.h"
#include "training/trainer.h"

namespace topgan::job {

// Follows the ticks of one run.
class HealthWatch {
 public:
  explicit HealthWatch(const std::optional<training::AdaSpec>& ada) : ada_(ada) {}

  // The warnings that are new with this tick. Throws Diverged.
  Messages review(const training::TickReport& report);

 private:
  void review_gradients(const training::Moments& non_finite);

  std::optional<training::AdaSpec> ada_;
  int64_t non_finite_updates_ = 0;
  int64_t ticks_at_p_max_ = 0;
  int64_t ticks_collapsed_ = 0;
};

// Has a HealthWatch review each tick, and checks the trainer's state.
std::unique_ptr<training::Monitor> make_health_monitor(const training::Trainer& trainer,
                                                       const std::optional<training::AdaSpec>& ada,
                                                       Console& console);

}  // namespace topgan::job
