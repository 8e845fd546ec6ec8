#include "training/replayer.h"

namespace topgan::training {

void Replayer::start_iteration(bool runs_every_phase) {
  is_warm_ = is_warm_ || is_warming_up_;
  is_warming_up_ = runs_every_phase;
}

void Replayer::run(Kind kind, const std::function<void()>& work) {
  if (!recorder_) return work();
  if (!is_warm_) return recorder_->run_aside(work);
  Steps& steps = recordings_[kind];
  if (steps.empty()) {
    recorder_->run_aside([&] {
      recording_ = &steps;
      recorder_->begin();
      work();
      steps.push_back(recorder_->end());
      recording_ = nullptr;
    });
  }
  for (const auto& step : steps) step();
}

std::function<void()> Replayer::start_sum(const at::Tensor& tensor) {
  if (recording_ == nullptr) return processes_.start_sum(tensor);
  // One process has nothing to add, but Gloo would still copy through the host, which no graph can record.
  if (size() == 1) return [] {};
  recording_->push_back(recorder_->end());
  recording_->emplace_back([this, tensor] { processes_.sum(tensor); });
  recorder_->begin();
  return [] {};
}

RealBatch Replayer::in_fixed_memory(const RealBatch& batch) {
  if (!recorder_) return batch;
  const auto keep = [](at::Tensor& fixed, const at::Tensor& tensor) {
    if (tensor.defined()) fixed = fixed.defined() ? fixed.copy_(tensor) : tensor.clone();
  };
  keep(fixed_batch_.images, batch.images);
  keep(fixed_batch_.labels, batch.labels);
  return fixed_batch_;
}

}  // namespace topgan::training
