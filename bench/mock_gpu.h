// What the mock GPUs of `./run mock-gpu` tell a program that runs on them.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace topgan::bench {

// What the device was asked to do, by the name of the operator or kernel.
struct Activity {
  using Counts = std::map<std::string, int64_t>;

  Counts launches;  // Of kernels, copies and graphs.
  Counts waits;     // Of the host, for work whose end it had not yet seen.
  Counts bytes;     // Read and written, if each operand is read once and each result written once.
  Counts flops;     // Of convolutions and matrix products, by the type in which they multiply.
  std::vector<int64_t> graphs;  // The launches that each capture recorded.
  int64_t peak_bytes = 0;       // Of all tensors alive at once.
};

inline int64_t total(const Activity::Counts& counts) {
  int64_t sum = 0;
  for (const auto& [name, count] : counts) sum += count;
  return sum;
}

struct MockGpu {
  // All since the last call.
  Activity (*take_activity)();
  // Sets what MOCKGPU_VALUE_LIMIT does, and returns the limit before.
  size_t (*exchange_value_limit)(size_t bytes);
};

// Null if the program does not run on the mock.
inline const MockGpu* find_mock_gpu() { return static_cast<const MockGpu*>(dlsym(RTLD_DEFAULT, "kMockGpu")); }

}  // namespace topgan::bench
