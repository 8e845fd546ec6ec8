#pragma once

#include "networks/parameters.h"
#include "training/run/console.h"
#include "training/run/plan.h"

namespace topgan::training {

// Says how much the rest of the run will write, and warns if its disk has less room than that.
void report_disk_use(const Plan& plan, const networks::NamedTensors& state, int64_t grid_bytes,
                     Console& console);

}  // namespace topgan::training
