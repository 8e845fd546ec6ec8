// Captures of one stream at a time, and their replays.
#pragma once

#include <cuda_runtime_api.h>

#include "tests/mock_gpu/device/races.h"

namespace topgan::mock {

struct Graph {
  std::vector<Task> tasks;
  std::map<const void*, uint64_t> borrowed;  // Addresses in blocks from before the capture, and those blocks.
  int64_t launches = 0;
};

inline thread_local cudaStreamCaptureMode thread_capture_mode = cudaStreamCaptureModeGlobal;

void begin_capture(cudaStream_t stream, cudaStreamCaptureMode mode);
Graph end_capture(cudaStream_t stream);
uint64_t capture_id(cudaStream_t stream);  // 0 if the stream is not being captured.

// Takes the task if the stream is being captured.
bool try_to_capture(cudaStream_t stream, const Task& task);
void count_captured_launch();

// For the calls that CUDA forbids during a capture.
void check_outside_capture(const char* call);

void replay(const Graph& graph, cudaStream_t stream);

}  // namespace topgan::mock
