// Broken rules, and counts of what the device was asked to do.
#pragma once

#include <mutex>
#include <sstream>
#include <string>

#include "bench/mock_gpu.h"

namespace topgan::mock {

using bench::Activity;

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream all;
  (all << ... << parts);
  return all.str();
}

// Never destroyed, because LibTorch's static destructors still call CUDA.
template <class T>
T& global() {
  static T* const instance = new T;
  return *instance;
}

// Guards all of the mock's state.
using Lock = std::unique_lock<std::recursive_mutex>;
inline Lock lock_device() { return Lock(global<std::recursive_mutex>()); }

// A line in MOCKGPU_LOG, or else on standard error.
void log(const std::string& line);

// Ends this process, and the command that the mock was asked to run.
[[noreturn]] void violation(const std::string& rule);

// The LibTorch operator whose own CUDA code this thread is running, or null.
inline thread_local const std::string* current_operator = nullptr;

void count(Activity::Counts Activity::* kind, const std::string& name, int64_t amount = 1);
void count_graph(int64_t launches);
void count_memory(int64_t tensor_bytes, int64_t reserved_bytes);
Activity take_activity();

void summarise_at_exit(int card);

}  // namespace topgan::mock
