#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <string>

namespace topgan::bench {

// Runs `work`, which is so many iterations, under LibTorch's profiler. Returns a table of where an
// iteration's time goes: by kernel on a GPU, and by operator on a CPU.
std::string time_by_kernel(c10::Device device, int iterations, const std::function<void()>& work);

}  // namespace topgan::bench
