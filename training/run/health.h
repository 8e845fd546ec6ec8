// Notices training that has gone wrong.
#pragma once

#include <optional>

#include "base/user_error.h"
#include "networks/parameters.h"
#include "training/loop_context.h"
#include "training/recipe.h"
#include "training/run/log_sink.h"

namespace topgan::training {

// A run whose numbers have blown up. Its state must not be saved.
class Diverged : public UserError {
 public:
  explicit Diverged(const std::string& sign);
};

// Throws Diverged for a tensor that is not finite, or a weight too large for training to recover from.
void check_state(const networks::NamedTensors& state);

// Throws Diverged if some phase's gradients stay non-finite. A regulariser's are too few to show in a tick's
// share.
void check_gradients(const LoopContext& context);

// Follows the ticks of one run.
class HealthWatch {
 public:
  explicit HealthWatch(const std::optional<AdaSpec>& ada) : ada_(ada) {}

  // The warnings that are new with this tick. Throws Diverged.
  std::vector<std::string> review(const TickReport& report);

 private:
  void review_gradients(const Moments& non_finite);

  std::optional<AdaSpec> ada_;
  int64_t spoilt_updates_ = 0;
  int64_t ticks_at_p_max_ = 0;
  int64_t ticks_collapsed_ = 0;
};

}  // namespace topgan::training
