#pragma once

#include <memory>

#include "training/data/training_set.h"
#include "training/run/console.h"
#include "training/run/output_folder.h"
#include "training/run/plan.h"
#include "training/trainer.h"

namespace topgan::training {

// Shows the user how a run is going. It changes nothing in the training.
// This class itself reports nothing, as befits every process but the first.
class Reporter {
 public:
  virtual ~Reporter() = default;

  // After each iteration. Reads nothing back from the device.
  virtual void show_progress(const LoopContext& /*context*/) {}

  // These two do nothing if no image has been seen since their last call. A tick that shows the training to
  // have diverged throws.
  virtual void log_tick(const LoopContext& /*context*/) {}
  virtual void draw_grid(const LoopContext& /*context*/) {}

  // The results of metrics, by their keys in metric-NAME.jsonl.
  virtual void log_scores(const LoopContext& /*context*/, const std::map<std::string, double>& /*scores*/) {}

  // Brings report.html up to date with the run folder.
  virtual void write_report() {}

  // The time since log_tick counts as maintenance.
  virtual void start_tick_clock() {}
};

// For process 0. Prepares the logs, says how much disk the run needs, and draws the first two grids.
// All of the arguments must outlive the result.
std::unique_ptr<Reporter> start_reporting(const Plan& plan, const Recipe& recipe, const Trainer& trainer,
                                          const TrainingSet& set, OutputFolder& folder, Console& console);

}  // namespace topgan::training
