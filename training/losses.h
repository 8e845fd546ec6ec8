// The four phases' losses. Each is defined over the global batch; a process adds the gradient that flows
// through its own samples, and the sum over processes is the whole gradient.
#pragma once

#include "training/loop_context.h"
#include "training/optimiser.h"
#include "training/passes.h"
#include "training/real_batch.h"
#include "training/tally.h"

namespace topgan::training {

// What the losses read and write besides the networks.
struct PhaseState {
  const RealBatch& reals;
  const LoopContext& context;
  Optimiser& optimiser;
};

class Losses {
 public:
  Losses(const Recipe& recipe, const Passes& passes, const Tally& tally, launch::Communicator& communicator);

  // Every how many iterations a phase runs; 0 for never.
  int64_t interval(Phase phase) const;
  int64_t batch(Phase phase) const;

  // How many samples Gmain keeps from now on.
  void set_topk(int64_t k);
  bool drops_samples() const { return drops_samples_; }

  // Adds this process's share of the gradient of interval × loss. Greg also moves the context's pl_mean.
  void backward(Phase phase, const PhaseState& state) const;

 private:
  // One value per sample, from the passes of one round. A `live` pass counts; any other only looks ahead.
  using Measure = std::function<at::Tensor(Round round, bool live)>;
  // The loss from the values of the whole batch. `round` tells which of them are new.
  using Objective = std::function<at::Tensor(const at::Tensor& values, Round round)>;

  // D's losses per sample of one origin. `lecam` is undefined if that is off.
  struct Verdict {
    at::Tensor logistic, lecam;
  };

  std::vector<Round> rounds(Phase phase) const;
  at::Tensor backward_over_batch(Phase phase, const Measure& measure, const Objective& objective,
                                 Optimiser& optimiser) const;
  at::Tensor fake_logits(Round round, bool live, const PhaseState& state) const;
  RealBatch reals_of(Round round, const PhaseState& state) const;
  at::Tensor real_logits(Round round, const RealBatch& reals, const PhaseState& state) const;
  Verdict backward_verdict(Origin origin, const at::Tensor& logits, bool last, const PhaseState& state) const;

  void generator_main(const PhaseState& state) const;
  void generator_top_k(const PhaseState& state) const;
  void path_length(const PhaseState& state) const;
  void discriminator_main(const PhaseState& state) const;
  void r1(const PhaseState& state) const;

  Recipe recipe_;
  const Passes& passes_;
  const Tally& tally_;
  launch::Communicator& communicator_;
  at::Tensor k_;
  bool drops_samples_ = false;
};

}  // namespace topgan::training
