// What the CPU kernels' threads share: when to start them, and where each keeps its intermediate results.
#pragma once

#include <cstdint>
#include <cstring>
#include <new>

namespace topgan::ops::TOPGAN_BACKEND {

// With fewer elements than this, waking the other threads costs more than it saves.
inline constexpr int64_t kParallelElements = 16384;

// Memory that only grows. Not a std::vector: see backend.cpp.
class Workspace {
 public:
  Workspace() = default;
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() { release(); }

  void* at_least(size_t bytes) {
    if (bytes < size_) return data_;
    release();
    data_ = ::operator new(bytes + kCacheLine, std::align_val_t{kCacheLine});
    size_ = bytes + kCacheLine;
    return std::memset(data_, 0, size_);
  }

 private:
  static constexpr size_t kCacheLine = 64;

  void release() {
    ::operator delete(data_, std::align_val_t{kCacheLine});
    data_ = nullptr;
    size_ = 0;
  }

  void* data_ = nullptr;
  size_t size_ = 0;
};

// The calling thread's, aligned to a cache line. The next call takes it back.
[[gnu::noinline]] inline void* thread_workspace(size_t bytes) {
  thread_local Workspace workspace;
  return workspace.at_least(bytes);
}

}  // namespace topgan::ops::TOPGAN_BACKEND
