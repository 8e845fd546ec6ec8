// A second LibTorch device whose memory is the host's, to catch without a GPU what would go wrong on one.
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

namespace topgan::testing {

// Registers the device on first use, which must come before any backward pass.
c10::Device stand_in();

// What the device was asked to do, by the name of the operator.
struct Activity {
  using Counts = std::map<std::string, int64_t>;

  Counts operations;  // Those that a GPU would run a kernel for: no views and no allocations.
  Counts waits;       // Those in which the host would wait for a GPU: reads back, and blocking copies to it.
};

int64_t total(const Activity::Counts& counts);

// All since the last call.
Activity take_activity();

// For kernels that do not pass through LibTorch.
void run_kernel(const std::string& name, const std::function<void()>& kernel);

// Records as a CUDA graph does: a replay makes the same launches with the same arguments on the same memory,
// and runs none of the host's code. Recording leaves earlier tensors as they are, and refuses to wait for the
// device.
std::unique_ptr<ops::GraphRecorder> make_stand_in_recorder();

}  // namespace topgan::testing
