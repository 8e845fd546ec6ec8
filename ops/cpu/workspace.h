// Memory for the CPU kernels' intermediate results. It is aligned to a cache line, holds anything, and is
// taken back by the same thread's next call for the same purpose.
#pragma once

#include <cstddef>

namespace topgan::ops {

// For one thread's piece of work.
void* thread_workspace(size_t bytes);

// For partial results that the calling thread collects from all pieces.
void* shared_workspace(size_t bytes);

}  // namespace topgan::ops
