#pragma once

#include "data/training_set.h"
#include "job/folder/output_folder.h"
#include "training/monitor.h"
#include "training/trainer.h"

namespace topgan::job {

// Adds the monitors that process 0 alone has. Rewinds their logs to the plan's start, and says how much disk
// the run needs. All of the arguments must outlive `monitors`.
void add_reporting(training::Monitors& monitors, const Plan& plan, const training::Hyperparameters& hparams,
                   const training::Trainer& trainer, const data::TrainingSet& set, OutputFolder& folder,
                   Console& console);

}  // namespace topgan::job
