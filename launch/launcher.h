#pragma once

#include "launch/job.h"

namespace topgan::launch {

// Runs a job on this machine: starts its workers, watches them, and restarts them if allowed.
int launch_workers(const Job& job);

}  // namespace topgan::launch
