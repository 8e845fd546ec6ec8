#pragma once

#include <map>

#include "metrics/evaluation.h"
#include "training/data/training_set.h"
#include "training/run/console.h"
#include "training/run/output_folder.h"
#include "training/run/plan.h"

namespace topgan::training {

// Scores a run's averaged generator by its metrics. It changes nothing in the training.
// All processes score together, and process 0 writes.
class Scorer {
 public:
  // `flags` have this machine's paths, and only process 0 has a folder. The folder, generator, communicator
  // and console must outlive this object. Throws UserError if some process can't get a network that was asked
  // for.
  Scorer(const Plan& plan, OutputFolder* folder, const Flags& flags, const TrainingSet& set,
         const networks::Generator& generator, launch::Communicator& communicator, Console& console);

  // One iteration has taught a network nothing that would be worth the wait.
  bool would_score(const LoopContext& context) const { return !metrics_.empty() && context.iteration > 1; }

  // Of the snapshot that has just been saved. Returns the results by their keys: those that did not fail,
  // and were known before `gives_way` held in some process.
  using Scores = std::map<std::string, double>;
  Scores score(const LoopContext& context, const std::function<bool()>& gives_way);

 private:
  void record(const metrics::Result& result, const LoopContext& context);
  void warn_if_failing(const std::function<void()>& bookkeeping) const;
  void say(const std::string& line) const;

  OutputFolder* folder_;
  const networks::Generator& generator_;
  launch::Communicator& communicator_;
  Console& console_;
  metrics::Sources sources_;
  std::vector<metrics::Metric> metrics_;
  metrics::Reals reals_;
};

}  // namespace topgan::training
