#pragma once

#include "training/hyperparameters.h"

namespace topgan::job {

struct MemoryCircumstances {
  int processes = 1;        // In the whole job.
  int local_processes = 1;  // On this machine.
  bool on_gpu = false;
  double host_bytes = 0;
};

// Throws UserError if the run needs more of the host's memory than there is, by a count that leaves out all
// but its largest tensors. The system would otherwise grant it, and kill the run after minutes of swapping.
void check_memory(const training::Hyperparameters& hparams, const MemoryCircumstances& circumstances);

}  // namespace topgan::job
