#pragma once

#include "job/console/console.h"
#include "job/folder/plan.h"
#include "networks/parameters.h"

namespace topgan::job {

// Says how much the rest of the run will write, and warns if its disk has less room than that.
void report_disk_use(const Plan& plan, const networks::NamedTensors& state, int64_t grid_bytes,
                     Console& console);

}  // namespace topgan::job
