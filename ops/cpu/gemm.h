// Small matrix products whose operands are already in the cache.
#pragma once

#include "ops/cpu/simd.h"

namespace topgan::ops::TOPGAN_BACKEND {

inline constexpr int kLanes = kLanesOf<float>;
using Floats = Simd<float, kLanes>;

// The tile of the result that stays in registers: 12 of 16 vectors, or with AVX-512, 24 of 32.
inline constexpr int kPanelColumns = 2 * kLanes;
inline constexpr int kTileRows = kVectorBytes == 64 ? 12 : 6;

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

void multiply(const Product& product);

}  // namespace topgan::ops::TOPGAN_BACKEND
