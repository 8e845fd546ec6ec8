// Notices training that has gone wrong.
#pragma once

#include <optional>

#include "job/console/console.h"
#include "training/monitor.h"
#include "training/trainer.h"

namespace topgan::job {

// Followed by a class's number, the name of its diversity in a tick's report.
inline constexpr std::string_view kClassDiversityPrefix = "Diversity/class_";

// Follows the ticks of one run.
class HealthWatch {
 public:
  explicit HealthWatch(const std::optional<training::AdaSpec>& ada, std::vector<std::string> class_names = {})
      : ada_(ada), class_names_(std::move(class_names)) {}

  // The warnings that are new with this tick. Throws Diverged.
  Messages review(const training::TickReport& report);

 private:
  void review_gradients(const training::Moments& non_finite);
  std::optional<Message> review_diversity(const training::TickReport& report);

  std::optional<training::AdaSpec> ada_;
  std::vector<std::string> class_names_;
  int64_t non_finite_updates_ = 0;
  int64_t ticks_at_p_max_ = 0;
  int64_t ticks_collapsed_ = 0;
  std::map<int64_t, int64_t> class_ticks_collapsed_;
};

// Has a HealthWatch review each tick, and checks the trainer's state.
std::unique_ptr<training::Monitor> make_health_monitor(const training::Trainer& trainer, HealthWatch watch,
                                                       Console& console);

}  // namespace topgan::job
