// Tells a state that training can't recover from.
#pragma once

#include "base/errors.h"
#include "training/loop_context.h"

namespace topgan::training {

// A run whose numbers have blown up. Its state must not be saved.
class Diverged : public UserError {
 public:
  explicit Diverged(const std::string& sign);
};

// Throws Diverged for a tensor that is not finite, a weight too large for training to recover from, or a step
// whose gradients stay non-finite. Waits for the device.
void check_not_diverged(const networks::NamedTensors& tensors, const LoopContext& context);

}  // namespace topgan::training
