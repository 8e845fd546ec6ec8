#pragma once

#include <optional>

#include "training/options/schedule.h"
#include "training/run/checkpoints.h"
#include "training/run/interruptions.h"
#include "training/run/reporter.h"
#include "training/run/scorer.h"
#include "training/trainer.h"

namespace topgan::training {

// Trains from the context to the schedule's end, or else says what stopped it. Either way the state is saved.
// Every process of a job runs this.
std::optional<Stop> run_loop(const Schedule& schedule, Trainer& trainer, LoopContext& context,
                             Interruptions& interruptions, Checkpoints& checkpoints, Scorer& scorer,
                             Reporter& reporter);

}  // namespace topgan::training
