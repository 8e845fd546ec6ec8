// Small matrix products whose operands are already in the cache.
#pragma once

#include "ops/cpu/simd.h"

namespace topgan::ops::TOPGAN_BACKEND {

inline constexpr int kLanes = kLanesOf<float>;
using Floats = Simd<float, kLanes>;

// The tile of the result that stays in registers, 12 of 16 vectors or with AVX-512 24 of 32, is 6 rows of a
// panel.
inline constexpr int kPanelColumns = (kVectorBytes == 64 ? 4 : 2) * kLanes;

// For a matrix of that many columns.
TOPGAN_INLINE int64_t panel_width(int64_t columns) {
  return min<int64_t>(round_up(columns, kLanes), kPanelColumns);
}

// C[rows, columns] = A[rows, depth] · B[depth, columns], or += with `accumulate`.
// B and C are read and written in whole vectors, so their rows need room for that.
struct Product {
  int64_t rows, columns, depth;
  const float* a;
  int64_t a_row, a_depth;  // Strides.
  const float* b;
  int64_t b_depth, b_panel;  // b_panel leads from one group of kPanelColumns columns to the next.
  float* c;
  int64_t c_row;
  bool accumulate = false;
};

inline constexpr int64_t kCacheLine = 64;

// A queue of cache lines. A product fetches one with each of its steps, so that none of them holds it up.
class Prefetches {
 public:
  TOPGAN_INLINE Prefetches(const char** room, int64_t capacity)
      : next_(room), end_(room), limit_(room + capacity) {}

  TOPGAN_INLINE void add(const void* first, int64_t bytes) {
    const int64_t count = clamp<int64_t>(ceil_div(bytes, kCacheLine), 0, limit_ - end_);
    const char** const target = end_;
    for (int64_t line = 0; line < count; ++line)
      target[line] = static_cast<const char*>(first) + line * kCacheLine;
    end_ += count;
  }

  // Null if there are not that many.
  TOPGAN_INLINE const char* const* take(int64_t count) {
    if (end_ - next_ < count) return nullptr;
    return (next_ += count) - count;
  }

 private:
  const char** next_;
  const char** end_;
  const char** limit_;
};

void multiply(const Product& product, Prefetches& ahead);

TOPGAN_INLINE void multiply(const Product& product) {
  Prefetches none(nullptr, 0);
  multiply(product, none);
}

}  // namespace topgan::ops::TOPGAN_BACKEND
