#include "ops/scratch.h"

#include <vector>

namespace topgan::ops {

void* thread_scratch(size_t bytes) {
  struct alignas(64) CacheLine {
    std::byte bytes[64];
  };
  thread_local std::vector<CacheLine> lines;
  const size_t needed = bytes / sizeof(CacheLine) + 1;
  if (lines.size() < needed) {
    lines = std::vector<CacheLine>();  // Frees the old memory first, and copies nothing.
    lines.resize(needed);
  }
  return lines.data();
}

}  // namespace topgan::ops
