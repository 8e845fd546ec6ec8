#include "tests/mock_gpu/device/graphs.h"

#include <thread>
#include <utility>

#include "tests/mock_gpu/device/memory.h"
#include "tests/mock_gpu/device/report.h"
#include "tests/mock_gpu/device/streams.h"

namespace topgan::mock {
namespace {

struct Capture {
  cudaStream_t stream = nullptr;  // Null between captures.
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  std::thread::id thread;
  uint64_t id = 0;
  std::map<uint64_t, uint64_t> pool_blocks;  // The ranges of serial numbers that captures have allocated.
  uint64_t last_older_block = 0;
  Graph graph;

  bool is_in_pool(uint64_t block) const {
    const auto range = pool_blocks.lower_bound(block);
    return block > last_older_block || (range != pool_blocks.end() && block > range->second);
  }
};

}  // namespace

void begin_capture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const Lock lock = lock_device();
  auto& capture = global<Capture>();
  if (stream == nullptr || capture.stream != nullptr)
    violation("a capture begins on the default stream, or within another");
  capture.stream = stream;
  capture.mode = mode;
  capture.thread = std::this_thread::get_id();
  capture.last_older_block = newest_block();
  ++capture.id;
}

Graph end_capture(cudaStream_t stream) {
  const Lock lock = lock_device();
  if (capture_id(stream) == 0) violation("a capture ends that has not begun");
  auto& capture = global<Capture>();
  capture.stream = nullptr;
  capture.pool_blocks.try_emplace(newest_block(), capture.last_older_block);
  count_graph(capture.graph.launches);
  return std::exchange(capture.graph, {});
}

uint64_t capture_id(cudaStream_t stream) {
  const Lock lock = lock_device();
  return stream != nullptr && stream == global<Capture>().stream ? global<Capture>().id : 0;
}

bool try_to_capture(cudaStream_t stream, const Task& task) {
  auto& capture = global<Capture>();
  if (capture.stream == nullptr) return false;
  if (stream != capture.stream) violation(text("during a capture: ", task.name, " goes to another stream"));
  capture.graph.tasks.push_back(task);
  for (const Access& access : task.accesses) {
    const uint64_t block = block_around(access.address, 1);
    if (!capture.is_in_pool(block)) capture.graph.borrowed[access.address] = block;
  }
  return true;
}

void count_captured_launch() {
  const Lock lock = lock_device();
  ++global<Capture>().graph.launches;
}

void check_outside_capture(const char* call) {
  const Lock lock = lock_device();
  const auto& capture = global<Capture>();
  if (capture.stream == nullptr || thread_capture_mode == cudaStreamCaptureModeRelaxed) return;
  const bool is_bound =
      capture.thread == std::this_thread::get_id()
          ? capture.mode != cudaStreamCaptureModeRelaxed
          : capture.mode == cudaStreamCaptureModeGlobal && thread_capture_mode == cudaStreamCaptureModeGlobal;
  if (is_bound) violation(text("during a capture: ", call));
}

void replay(const Graph& graph, cudaStream_t stream) {
  count_launch(stream, "a graph");
  for (const auto& [address, block] : graph.borrowed) {
    if (block_around(address, 1) != block)
      violation("a graph uses a tensor that was freed after its capture");
  }
  for (const Task& task : graph.tasks) submit(stream, task);
}

}  // namespace topgan::mock
