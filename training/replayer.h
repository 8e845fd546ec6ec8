#pragma once

#include <map>
#include <set>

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

  // The first run of a phase is a plain one, in which the libraries choose their algorithms and allocate. Its
  // other variant needs none, and there might be no memory for one beside the graphs.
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
  std::set<Phase> warmed_up_;
  std::map<Kind, Steps> recordings_;
  Steps* recording_ = nullptr;
  RealBatch fixed_batch_;
};

}  // namespace topgan::training
