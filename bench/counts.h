// What training would ask of a GPU, counted on the stand-in device.
#pragma once

#include <string>

#include "bench/stand_in/stand_in.h"
#include "bench/workloads.h"

namespace topgan::bench {

// Of kCycle iterations, with `half` as the type of the largest blocks.
Activity count_cycle(const training::Hyperparameters& hparams, c10::ScalarType half);

// A cycle's counts per iteration, with the largest costs.
std::string describe_counts(const std::string& workload, const Activity& cycle);

}  // namespace topgan::bench
