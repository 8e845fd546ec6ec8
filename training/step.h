#pragma once

#include <memory>
#include <vector>

#include "training/graph_cache.h"
#include "training/hyperparameters.h"
#include "training/loop_context.h"
#include "training/losses/loss_term.h"
#include "training/optimiser.h"

namespace topgan::training {

// One loss, and the samples that it is computed on.
struct Term {
  Phase phase;
  std::unique_ptr<LossTerm> loss;
  int64_t batch;  // Over all processes.
  int64_t micro_batch_size;
  int64_t group = 1;                 // Samples that stay together, in one process and one micro-batch.
  bool has_labels_of_reals = false;  // Its fakes.
  bool updates_buffers = false;      // The generator's, from those fakes.
};

// One update of one network, by the sum of its terms. An iteration runs the steps that are due, in order.
struct Step {
  const Passes& passes;
  Optimiser& optimiser;
  int64_t& updates;      // The optimiser's count, in the LoopContext.
  int64_t interval = 1;  // In iterations.
  std::vector<Term> terms;

  Phase phase() const { return terms.front().phase; }
  bool is_due(int64_t iteration) const { return iteration % interval == 0; }

  // Replaces the optimiser's gradients by this process's share of those of interval × loss.
  void backward(const data::RealBatch& reals, const StatisticsAccumulator& statistics,
                const launch::Communicator& communicator, GraphCache& graphs) const;
};

// How many CPU threads take a share each of a micro-batch: all of them, or 1 if they do better to share each
// op.
int64_t threads_with_shares(const networks::Generator& generator, int64_t samples, int64_t group);

// What trains a second discriminator.
struct VisionAided {
  const Passes& passes;
  Optimiser& optimiser;
};

// Gmain, Greg, Dmain and Dreg, but for a regulariser of weight 0; and Dvision, with a second discriminator.
// A regulariser with an interval of 1 is a term of the main step. They refer to all arguments but the first.
std::vector<Step> make_steps(const Hyperparameters& hparams, const Passes& passes, Optimiser& g_optimiser,
                             Optimiser& d_optimiser, LoopContext& context,
                             std::optional<VisionAided> vision_aided = {});

}  // namespace topgan::training
