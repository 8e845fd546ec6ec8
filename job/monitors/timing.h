#pragma once

#include <memory>

#include "training/monitor.h"
#include "training/trainer.h"

namespace topgan::job {

// Adds Timing/* and Resources/* to each tick. `earlier_seconds` were trained before this start. The time from
// a tick's end to the next one's start counts as maintenance.
std::unique_ptr<training::Monitor> make_timing_monitor(const training::Trainer& trainer,
                                                       double earlier_seconds);

}  // namespace topgan::job
