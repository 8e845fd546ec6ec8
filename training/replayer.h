#pragma once

#include <map>

#include "launch/communicator.h"
#include "ops/graph_recorder.h"
#include "training/phase.h"
#include "training/real_batch.h"

namespace topgan::training {

// Runs a phase's passes from recorded graphs, or without a recorder simply runs them.
// The losses sum through it, so that a graph can end at each collective and the next begin after it.
class Replayer final : public launch::Communicator {
 public:
  // Work of one kind makes the same launches every time. The flag tells two variants of a phase apart.
  using Kind = std::pair<Phase, bool>;

  explicit Replayer(launch::Communicator& processes) : processes_(processes) {}

  void start_using(std::unique_ptr<ops::GraphRecorder> recorder) { recorder_ = std::move(recorder); }

  // Recording starts after the first iteration that runs every phase. In those plain runs the libraries
  // choose their algorithms and allocate, for which there might be no memory beside the graphs. So a resumed
  // run records in the order of a new one, and its graphs' pool grows no larger.
  void start_iteration(bool runs_every_phase);

  void run(Kind kind, const std::function<void()>& work);

  // The batch at the addresses that the graphs read.
  RealBatch in_fixed_memory(const RealBatch& batch);

  int rank() const override { return processes_.rank(); }
  int size() const override { return processes_.size(); }
  std::function<void()> start_sum(const at::Tensor& tensor) override;

 private:
  using Steps = std::vector<std::function<void()>>;

  launch::Communicator& processes_;
  std::unique_ptr<ops::GraphRecorder> recorder_;
  bool is_warming_up_ = false;
  bool is_warm_ = false;
  std::map<Kind, Steps> recordings_;
  Steps* recording_ = nullptr;
  RealBatch fixed_batch_;
};

}  // namespace topgan::training
