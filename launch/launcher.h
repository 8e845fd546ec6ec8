// The parent of a job's workers on one machine.
#pragma once

#include "launch/job.h"

namespace topgan::launch {

// Starts the workers, supervises them, and restarts them if allowed. Returns the job's exit status.
int run_launcher(const Job& job);

}  // namespace topgan::launch
