// Shows tests how the CPU kernels divide their work among threads.
#pragma once

#include <cstdint>

namespace topgan::ops {

// A piece with fewer elements than this is done sooner than a thread wakes.
inline constexpr int64_t kGrainSize = 4096;

struct WorkSplit {
  const char* kernel;
  int64_t elements;
  int64_t units, largest_piece;  // Equal units of work: in all, and for the thread that gets the most.
};

// While it is set, a kernel reports its split and computes nothing.
inline void (*work_split_observer)(const WorkSplit&) = nullptr;

}  // namespace topgan::ops
