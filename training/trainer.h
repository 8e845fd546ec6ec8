#pragma once

#include <memory>

#include "launch/communicator.h"
#include "networks/discriminator.h"
#include "networks/generator.h"
#include "ops/graph_recorder.h"
#include "training/label_table.h"
#include "training/loop_context.h"
#include "training/optimiser.h"
#include "training/real_batch.h"
#include "training/recipe.h"

namespace topgan::training {

class Draws;

// The networks and their optimisers: one replica of what is being trained.
class Trainer {
 public:
  Trainer(const Recipe& recipe, const networks::Compute& compute, launch::Communicator& communicator,
          const LabelTable& labels, int64_t bucket_bytes = kBucketBytes);
  Trainer(const Recipe& recipe, const networks::Compute& compute, launch::Communicator& communicator,
          std::unique_ptr<Draws> draws);
  ~Trainer();

  // After the next iteration that runs every phase, each phase's passes are recorded once and then replayed.
  // That needs the fast ops, and the same context in every call of iterate().
  void replay_with(std::unique_ptr<ops::GraphRecorder> recorder);

  // The four phases, the EMA and the ADA controller. Reads nothing back from the device.
  void iterate(const RealBatch& reals, LoopContext& context);

  // The live tensors under their names in snapshots: G.*, D.*, G_ema.*, G_adam.* and D_adam.*.
  // Copy into them to load a state.
  networks::NamedTensors state() const;

  const networks::Generator& averaged_generator() const;

  // How long the latest run of each phase took, by its name (Gmain, Greg, Dmain, Dreg). Waits for the device.
  std::map<std::string, double> phase_milliseconds() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace topgan::training
