#include "ops/graph_recorder.h"

#ifdef TOPGAN_WITH_CUDA
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>
#endif

namespace topgan::ops {

#ifdef TOPGAN_WITH_CUDA

struct GraphRecorder::Cuda {
  c10::cuda::CUDAStream stream;
  decltype(at::cuda::graph_pool_handle()) pool = at::cuda::graph_pool_handle();
  std::shared_ptr<at::cuda::CUDAGraph> graph;
};

GraphRecorder::GraphRecorder(c10::Device device)
    : cuda_(new Cuda{c10::cuda::getStreamFromPool(false, device.index())}) {}

// The default stream can't be captured. Memory that is cached for one stream is no use to the other, or to
// the graphs' pool, so the cache is emptied on both sides; that also waits for the device.
void GraphRecorder::run_aside(const std::function<void()>& work) {
  const auto empty_cache = [] {
    c10::cuda::device_synchronize();
    c10::cuda::CUDACachingAllocator::emptyCache();
  };
  const c10::cuda::CUDAStreamGuard guard(cuda_->stream);
  empty_cache();
  work();
  empty_cache();
}

// Thread-local, because the loader's threads and NCCL's watchdog go on calling CUDA meanwhile.
void GraphRecorder::begin() {
  cuda_->graph = std::make_shared<at::cuda::CUDAGraph>();
  cuda_->graph->capture_begin(cuda_->pool, cudaStreamCaptureModeThreadLocal);
}

std::function<void()> GraphRecorder::end() {
  cuda_->graph->capture_end();
  return [graph = std::move(cuda_->graph)] { graph->replay(); };
}

#else

struct GraphRecorder::Cuda {};

GraphRecorder::GraphRecorder(c10::Device /*device*/) { TORCH_CHECK(false, "this build has no CUDA graphs"); }
void GraphRecorder::run_aside(const std::function<void()>& /*work*/) {}
void GraphRecorder::begin() {}
std::function<void()> GraphRecorder::end() { return {}; }

#endif

GraphRecorder::~GraphRecorder() = default;

}  // namespace topgan::ops
