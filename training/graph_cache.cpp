#include "training/graph_cache.h"

namespace topgan::training {

void GraphCache::start_iteration(bool runs_every_phase) {
  is_warm_ = is_warm_ || is_warming_up_;
  is_warming_up_ = runs_every_phase;
}

void GraphCache::run(Kind kind, const std::function<void()>& work) {
  if (!recorder_) return work();
  if (!is_warm_) return recorder_->run_aside(work);
  Segments& segments = recordings_[kind];
  if (segments.empty()) {
    recorder_->run_aside([&] {
      recording_ = &segments;
      recorder_->begin();
      work();
      segments.push_back(recorder_->end());
      recording_ = nullptr;
    });
  }
  for (const auto& segment : segments) segment();
}

void GraphCache::all_reduce(const at::Tensor& tensor) {
  if (recording_ == nullptr) return communicator_.all_reduce(tensor);
  // One process has nothing to add, and so needs no break between two graphs.
  if (communicator_.size() == 1) return;
  recording_->push_back(recorder_->end());
  recording_->emplace_back([this, tensor] { communicator_.all_reduce(tensor); });
  recorder_->begin();
}

data::RealBatch GraphCache::in_fixed_memory(const data::RealBatch& batch) {
  if (!recorder_) return batch;
  const auto keep = [](at::Tensor& fixed, const at::Tensor& tensor) {
    if (tensor.defined()) fixed = fixed.defined() ? fixed.copy_(tensor) : tensor.clone();
  };
  keep(fixed_batch_.images, batch.images);
  keep(fixed_batch_.labels, batch.labels);
  return fixed_batch_;
}

}  // namespace topgan::training
