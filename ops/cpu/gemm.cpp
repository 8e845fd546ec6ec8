#include "ops/cpu/gemm.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

template <int kRows, int kVectors>
TOPGAN_INLINE void multiply_tile(const Product& product, const float* a, const float* b, float* c) {
  Floats::Value sums[kRows][kVectors] = {};
#pragma GCC unroll 4
  for (int64_t step = 0; step < product.depth; ++step, a += product.a_depth, b += product.b_depth) {
    Floats::Value columns[kVectors];
    for (int64_t vector = 0; vector < kVectors; ++vector) columns[vector] = Floats::load(b + vector * kLanes);
#pragma GCC unroll 12
    for (int row = 0; row < kRows; ++row) {
      for (int vector = 0; vector < kVectors; ++vector)
        sums[row][vector] += columns[vector] * a[row * product.a_row];
    }
  }
#pragma GCC unroll 12
  for (int row = 0; row < kRows; ++row) {
    for (int64_t vector = 0; vector < kVectors; ++vector) {
      float* target = c + row * product.c_row + vector * kLanes;
      Floats::store(target,
                    product.accumulate ? Floats::load(target) + sums[row][vector] : sums[row][vector]);
    }
  }
}

template <int kRows, int kVectors>
void multiply_panel(const Product& product, int64_t row, const float* b, float* c) {
  constexpr int kFewerRows = kRows > 8 ? 8 : (kRows > 4 ? 4 : kRows - 1);
  for (; row + kRows <= product.rows; row += kRows) {
    // Eight rows go better as four and four than as six and two, since two can't keep the multipliers busy.
    if (kRows == 6 && product.rows - row == 8) break;
    multiply_tile<kRows, kVectors>(product, product.a + row * product.a_row, b, c + row * product.c_row);
  }
  if constexpr (kFewerRows > 0) {
    if (row < product.rows) multiply_panel<kFewerRows, kVectors>(product, row, b, c);
  }
}

}  // namespace

void multiply(const Product& product) {
  const float* b = product.b;
  for (int64_t column = 0; column < product.columns; column += kPanelColumns, b += product.b_panel) {
    if (product.columns - column > kLanes) {
      multiply_panel<kTileRows, 2>(product, 0, b, product.c + column);
    } else {
      multiply_panel<kTileRows, 1>(product, 0, b, product.c + column);
    }
  }
}

}  // namespace topgan::ops::TOPGAN_BACKEND
