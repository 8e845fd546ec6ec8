#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>

#include <optional>
#include <utility>
#include <vector>

#include "tests/ops/emulator/cuda_runtime.h"

dim3 threadIdx, blockIdx, gridDim;  // NOLINT(readability-identifier-naming): CUDA's names.

namespace topgan::emulator {
namespace {

using boost::context::fiber;

fiber* scheduler = nullptr;
std::optional<int64_t> counted_threads;

// A thread at a barrier keeps its fiber. One that meets none hands its fiber on to the next thread.
// Threads start in reverse order in every other block, so that a missing barrier shows whichever way data
// flows.
void run_block(unsigned threads, bool reversed, const std::function<void()>& thread) {
  static boost::context::pooled_fixedsize_stack stacks(size_t{128} << 10);
  std::vector<std::pair<unsigned, fiber>> waiting;
  for (unsigned started = 0; started < threads;) {
    fiber running = fiber(std::allocator_arg, stacks, [&](fiber&& caller) {
                      while (started < threads) {
                        threadIdx = dim3(reversed ? threads - ++started : started++, 0, 0);
                        scheduler = &caller;
                        thread();
                      }
                      return std::move(caller);
                    }).resume();
    if (running) waiting.emplace_back(threadIdx.x, std::move(running));
  }
  while (!waiting.empty()) {
    for (auto& [index, paused] : waiting) {
      threadIdx.x = index;
      paused = std::move(paused).resume();
    }
    std::erase_if(waiting, [](const auto& entry) { return !entry.second; });
  }
}

bool within(dim3 size, dim3 limit) {
  return size.x >= 1 && size.y >= 1 && size.z >= 1 && size.x <= limit.x && size.y <= limit.y &&
         size.z <= limit.z;
}

}  // namespace

cudaError_t run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  // CUDA allows blocks of more dimensions too, but the kernels use none.
  if (!within(config.gridDim, {INT32_MAX, 65535, 65535}) || !within(config.blockDim, {1024, 1, 1})) {
    return cudaErrorInvalidConfiguration;
  }
  gridDim = config.gridDim;
  const int64_t blocks = int64_t{gridDim.x} * gridDim.y * gridDim.z;
  if (counted_threads) {
    *counted_threads += blocks * config.blockDim.x;
    return cudaSuccess;
  }
  for (int64_t block = 0; block < blocks; ++block) {
    blockIdx = dim3(block % gridDim.x, block / gridDim.x % gridDim.y, block / gridDim.x / gridDim.y);
    run_block(config.blockDim.x, block % 2 == 1, thread);
  }
  return cudaSuccess;
}

int64_t count_threads(const std::function<void()>& launches) {
  counted_threads = 0;
  launches();
  return std::exchange(counted_threads, std::nullopt).value_or(0);
}

}  // namespace topgan::emulator

void __syncthreads() {  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming): CUDA's name.
  boost::context::fiber* own = topgan::emulator::scheduler;
  *own = std::move(*own).resume();
  topgan::emulator::scheduler = own;
}
