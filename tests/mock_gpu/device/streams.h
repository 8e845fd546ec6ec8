// Each stream runs its tasks on a thread of its own, so the host runs ahead as it does of a real card. The
// host knows that work has finished only when it has waited for it.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>

#include "tests/mock_gpu/device/races.h"

namespace topgan::mock {

cudaStream_t make_stream();

// While LibTorch's own CUDA code for an operator runs, launches and uploads are checked and counted but do
// nothing. The operator's values come from a task of its own.
inline thread_local bool is_muted = false;

void count_launch(cudaStream_t stream, const std::string& name);
void submit(cudaStream_t handle, Task task);

// Fills a new block with NaNs, so that reading it before writing it shows.
void poison(cudaStream_t stream, const void* address, size_t bytes);

void copy(void* target, const void* source, size_t bytes, cudaStream_t stream);

struct Event {
  bool has_timing = false, is_recorded = false;
  int queries = 0;
  Clock clock;
  std::chrono::steady_clock::time_point time;
};

void record(Event& event, cudaStream_t stream);
void wait(cudaStream_t stream, const Event& event);
bool query(Event& event);
bool host_has_seen(const Event& event);

void synchronize(const Event& event);
void synchronize(cudaStream_t stream);
void synchronize_device(const char* call);

}  // namespace topgan::mock
