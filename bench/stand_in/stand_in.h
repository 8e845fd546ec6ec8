// A second LibTorch device whose memory is the host's, to catch without a GPU what would go wrong on one,
// and to count what it would have to do.
//
// Like CUDA, it refuses an operation that mixes its tensors with the CPU's, other than a scalar. It can't see
// `is_cuda()` branches, reads through raw pointers, a wrong device index, streams, or a GPU's rounding.
#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "ops/graph_recorder.h"

namespace topgan::bench {

// Registers the device on first use, which must come before any backward pass.
c10::Device stand_in();

// What the device was asked to do, by the name of the operator.
struct Activity {
  using Counts = std::map<std::string, int64_t>;

  Counts operations;  // Those that a GPU would run a kernel for: no views and no allocations.
  Counts waits;       // Those in which the host would wait for a GPU: reads back, and blocking copies to it.
  Counts bytes;       // Read and written, if each operand is read once and each result written once.
  Counts flops;       // Of convolutions and matrix products, by the type in which they multiply.
  int64_t peak_bytes = 0;  // Of all tensors alive at once.
};

int64_t total(const Activity::Counts& counts);

// All since the last call.
Activity take_activity();

// For kernels that do not pass through LibTorch.
void run_kernel(const std::string& name, int64_t bytes, const std::function<void()>& kernel);

// While one exists, convolutions and the project's kernels are counted but not run, and their results hold
// anything. That makes it quick to count workloads that only a GPU could compute.
class CountingOnly {
 public:
  CountingOnly();
  ~CountingOnly();
  CountingOnly(const CountingOnly&) = delete;
  CountingOnly& operator=(const CountingOnly&) = delete;
};

// Records as a CUDA graph does: a replay makes the same launches with the same arguments on the same memory,
// and runs none of the host's code. Recording leaves earlier tensors as they are, and refuses to wait for the
// device.
std::unique_ptr<ops::GraphRecorder> make_stand_in_recorder();

}  // namespace topgan::bench
