#include "ops/cpu/workspace.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace topgan::ops {
namespace {

// It only grows. Huge pages spare the TLB, and map onto the caches without conflicts.
class Workspace {
 public:
  Workspace() = default;
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() { release(); }

  void* at_least(size_t bytes) {
    if (bytes < size_) return data_;
    release();
    const size_t size = (bytes / kHugePage + 1) * kHugePage;
    void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc();
    madvise(mapped, size, MADV_HUGEPAGE);
    size_ = size;
    return data_ = mapped;
  }

 private:
  static constexpr size_t kHugePage = size_t{2} << 20;

  void release() {
    if (size_ > 0) munmap(data_, size_);
    size_ = 0;
  }

  void* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace

void* thread_workspace(size_t bytes) {
  thread_local Workspace workspace;
  return workspace.at_least(bytes);
}

void* shared_workspace(size_t bytes) {
  thread_local Workspace workspace;
  return workspace.at_least(bytes);
}

}  // namespace topgan::ops
