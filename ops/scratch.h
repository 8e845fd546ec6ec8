#pragma once

#include <cstddef>

namespace topgan::ops {

// The calling thread's working memory for CPU kernels, aligned to a cache line. The next call takes it back.
void* thread_scratch(size_t bytes);

}  // namespace topgan::ops
