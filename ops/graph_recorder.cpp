#include "ops/graph_recorder.h"

#ifdef TOPGAN_WITH_CUDA
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>
#endif

namespace topgan::ops {

#ifdef TOPGAN_WITH_CUDA
namespace {

class CudaGraphRecorder final : public GraphRecorder {
 public:
  explicit CudaGraphRecorder(c10::DeviceIndex device)
      : stream_(c10::cuda::getStreamFromPool(false, device)) {}

  // The default stream can't be captured. Memory that is cached for one stream is no use to the other, or to
  // the graphs' pool, so the cache is emptied on both sides; that also waits for the device.
  void run_aside(const std::function<void()>& work) override {
    const c10::cuda::CUDAStreamGuard guard(stream_);
    settle();
    work();
    settle();
  }

  // Thread-local, because the loader's threads and NCCL's watchdog go on calling CUDA meanwhile.
  void begin() override {
    graph_ = std::make_shared<at::cuda::CUDAGraph>();
    graph_->capture_begin(pool_, cudaStreamCaptureModeThreadLocal);
  }

  std::function<void()> end() override {
    graph_->capture_end();
    return [graph = std::move(graph_)] { graph->replay(); };
  }

 private:
  static void settle() {
    c10::cuda::device_synchronize();
    c10::cuda::CUDACachingAllocator::emptyCache();
  }

  c10::cuda::CUDAStream stream_;
  decltype(at::cuda::graph_pool_handle()) pool_ = at::cuda::graph_pool_handle();
  std::shared_ptr<at::cuda::CUDAGraph> graph_;
};

}  // namespace
#endif

std::unique_ptr<GraphRecorder> make_graph_recorder([[maybe_unused]] c10::Device device) {
#ifdef TOPGAN_WITH_CUDA
  if (device.is_cuda()) return std::make_unique<CudaGraphRecorder>(device.index());
#endif
  return nullptr;
}

}  // namespace topgan::ops
