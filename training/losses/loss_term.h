// Every loss is defined over the global batch. A process adds the gradient that flows through its own
// samples, and the sum over processes is the whole gradient.
#pragma once

#include <functional>
#include <vector>

#include "data/batch.h"
#include "training/losses/passes.h"
#include "training/losses/statistics.h"

namespace topgan::training {

// What one step gives its loss to work with, in this process.
struct LossInputs {
  // It may run on several threads at once, each with inputs of its `own`, which it must use.
  using Work = std::function<void(const LossInputs& own, MicroBatch micro_batch)>;

  const Passes& passes;
  StatisticsAccumulator statistics;
  int64_t batch;     // Over all processes.
  int64_t interval;  // Iterations between the steps, by which a lazy regulariser multiplies its loss.
  std::vector<MicroBatch> micro_batches;  // A process may have none.
  const data::RealBatch& own_reals;
  int64_t first_real;        // The global index of the first of them.
  bool has_labels_of_reals;  // Fake n takes the label of real n.
  bool updates_buffers;      // The generator's, from this term's fakes.

  // Adds the gradient of a scalar. `is_last` lets its all-reduce begin.
  std::function<void(const at::Tensor& loss, bool is_last)> backward;
  std::function<void(const at::Tensor& tensor)> all_reduce;

  // Does the work for each micro-batch. On a CPU, that may be for each thread's share of it.
  std::function<void(const Work& work)> for_each;

  bool is_last(MicroBatch micro_batch) const { return micro_batch == micro_batches.back(); }

  // In [−1, 1].
  data::RealBatch reals(MicroBatch micro_batch) const;

  // A pass that is not `live` only looks ahead, and records nothing.
  Generated generate(MicroBatch micro_batch, bool live = true) const;
  Generated generate_without_gradient(MicroBatch micro_batch) const;

  // D's logits for fakes and for the reals. They go through it as one batch, which halves the launches.
  std::pair<at::Tensor, at::Tensor> score_both(MicroBatch micro_batch) const;

  void record_reals(const at::Tensor& logits) const;
  void record_fakes(const at::Tensor& logits) const;

  // One value per sample. It needs a gradient only if it is `live`.
  using PerSample = std::function<at::Tensor(const LossInputs& own, MicroBatch micro_batch, bool live)>;
  // The loss from the values of the whole batch, of which those of `micro_batch` have a gradient.
  using BatchLoss =
      std::function<at::Tensor(const LossInputs& own, MicroBatch micro_batch, const at::Tensor& values)>;

  // For a loss that couples the samples. Returns the values of the whole batch.
  at::Tensor backward_over_batch(const PerSample& per_sample, const BatchLoss& loss) const;
};

// The rows of a tensor over the global batch.
inline at::Tensor rows_of(const at::Tensor& batch, MicroBatch micro_batch) {
  return batch.narrow(0, micro_batch.first, micro_batch.count);
}

// A loss with its weight and its statistics. What it keeps between iterations must lie in the LoopContext.
class LossTerm {
 public:
  virtual ~LossTerm() = default;

  // The place to update a ScheduledScalar, since backward() may be replayed from a CUDA graph.
  virtual void start_iteration() {}

  // Differs between iterations in which backward() would launch different work.
  virtual int variant() const { return 0; }

  // Runs the forward and backward passes of all micro-batches. It must not wait for the device.
  virtual void backward(const LossInputs& inputs) const = 0;

  // The statistics are global by now.
  virtual void end_iteration(const StatisticsAccumulator& /*statistics*/) {}
};

}  // namespace topgan::training
