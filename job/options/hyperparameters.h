// What the settled flags mean to the trainer, the loop and the data.
#pragma once

#include "data/training_set.h"
#include "job/options/batch_split.h"
#include "job/options/gpu_memory.h"
#include "job/options/settings.h"
#include "training/hyperparameters.h"
#include "training/loop_context.h"
#include "training/schedule.h"

namespace topgan::job {

// Throws UserError if the batch can't be cut as the flags ask.
training::Hyperparameters hyperparameters_of(const Settings& settings, int processes,
                                             const GpuRoom& gpu = {});

GpuComputation gpu_computation_of(const RunConfig& config, int processes);

inline BatchSplit split_of(const training::Hyperparameters& hparams, int processes) {
  return {hparams.batch, processes, hparams.batch_gpu, hparams.mbstd_group};
}

data::DataOptions data_options_of(const RunConfig& config);

training::Schedule schedule_of(const RunConfig& config);

// The context of a first iteration, on the host.
training::LoopContext first_context(const RunConfig& config);

// Brings a saved context up to date with the flags that have changed since.
void amend_context(training::LoopContext& context, const RunConfig& before, const RunConfig& now);

}  // namespace topgan::job
