#include "ops/cpu/gemm.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

template <int kRows, int kVectors, bool kPrefetches>
TOPGAN_INLINE void multiply_tile(const Product& product, const float* a, const float* b, float* c,
                                 const char* const* lines) {
  for (int row = 0; product.accumulate && row < kRows; ++row) {
    for (int64_t vector = 0; vector < kVectors; ++vector)
      __builtin_prefetch(c + row * product.c_row + vector * kLanes);
  }
  Floats::Value sums[kRows][kVectors] = {};
#pragma GCC unroll 4
  for (int64_t step = 0; step < product.depth; ++step, a += product.a_depth, b += product.b_depth) {
    if constexpr (kPrefetches) __builtin_prefetch(lines[step], 0, 2);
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
void multiply_panel(const Product& product, int64_t row, const float* b, float* c, Prefetches& ahead) {
  constexpr int kFewerRows = kRows > 8 ? 8 : (kRows > 4 ? 4 : kRows - 1);
  for (; row + kRows <= product.rows; row += kRows) {
    // Eight rows go better as four and four than as six and two, since two can't keep the multipliers busy.
    if (kRows == 6 && product.rows - row == 8) break;
    const float* a = product.a + row * product.a_row;
    if (const char* const* lines = kRows * kVectors >= 12 ? ahead.take(product.depth) : nullptr) {
      multiply_tile<kRows, kVectors, true>(product, a, b, c + row * product.c_row, lines);
    } else {
      multiply_tile<kRows, kVectors, false>(product, a, b, c + row * product.c_row, nullptr);
    }
  }
  if constexpr (kFewerRows > 0) {
    if (row < product.rows) multiply_panel<kFewerRows, kVectors>(product, row, b, c, ahead);
  }
}

}  // namespace

void multiply(const Product& product, Prefetches& ahead) {
  const float* b = product.b;
  for (int64_t column = 0; column < product.columns; column += kPanelColumns, b += product.b_panel) {
    constexpr int kVectors = kPanelColumns / kLanes;
    int64_t vector = 0;
    const int64_t vectors = min<int64_t>(ceil_div(product.columns - column, kLanes), kVectors);
    const auto multiply_vectors = [&]<int kRows, int kCount>() {
      if (vectors - vector < kCount) return;
      multiply_panel<kRows, kCount>(product, 0, b + vector * kLanes, product.c + column + vector * kLanes,
                                    ahead);
      vector += kCount;
    };
    multiply_vectors.operator()<6, kVectors>();
    if constexpr (kVectors > 2) multiply_vectors.operator()<12, 2>();
    multiply_vectors.operator()<3 * kVectors, 1>();
  }
}

}  // namespace topgan::ops::TOPGAN_BACKEND
