// Winograd's minimal filtering (Lavin and Gray 2016) for three taps. Along one axis, a tile of 4 outputs is
//
//     y = Outputᵀ · ((Filter · taps) ⊙ (Input · x))
//
// A 4×4 tile then takes 36 products in place of 144, or 81 with a stride of 2. Since ⟨dy, y⟩ is symmetric in
// the three factors, both gradients use the same three matrices.
#pragma once

#include "ops/backend/scalar_math.h"

namespace topgan::ops::TOPGAN_BACKEND {

inline constexpr int kTile = 4;
inline constexpr int kTaps = 3;
inline constexpr int kFilterPoints = 6;

template <int kRowCount, int kColumnCount>
struct Matrix {
  static constexpr int kRows = kRowCount, kColumns = kColumnCount;
  float at[kRows][kColumns] = {};

  constexpr Matrix<kColumns, kRows> transposed() const {
    Matrix<kColumns, kRows> result;
    for (int row = 0; row < kRows; ++row) {
      for (int column = 0; column < kColumns; ++column) result.at[column][row] = at[row][column];
    }
    return result;
  }
};

// There are as many points as a tile has inputs.
template <int kPoints>
struct Transforms {
  Matrix<kPoints, kPoints> input;
  Matrix<kFilterPoints, kTaps> filter;
  Matrix<kPoints, kTile> output;
};

// Toom-Cook multiplication: evaluates polynomials at the given values and at ∞. With a `step` of 2 it serves
// the even inputs and taps.
template <int kPoints, int kValues>
constexpr Transforms<kPoints> toom_cook(const double (&values)[kValues], int step) {
  Transforms<kPoints> result;
  for (int point = 0; point <= kValues; ++point) {
    double polynomial[kValues + 1] = {1};  // Has all the other values as its roots.
    double at_point = 1;
    for (int other = 0; other < kValues; ++other) {
      if (other == point) continue;
      for (int power = kValues; power >= 0; --power) {
        polynomial[power] = (power > 0 ? polynomial[power - 1] : 0) - values[other] * polynomial[power];
      }
      if (point < kValues) at_point *= values[point] - values[other];
    }
    for (int power = 0; power <= kValues; ++power)
      result.input.at[point][power * step] = static_cast<float>(polynomial[power]);
    double power_of_value = 1;
    for (int power = 0; point < kValues && power < kTile; ++power, power_of_value *= values[point]) {
      result.output.at[point][power] = static_cast<float>(power_of_value);
      if (power * step < kTaps)
        result.filter.at[point][power * step] = static_cast<float>(power_of_value / at_point);
    }
  }
  result.output.at[kValues][kTile - 1] = result.filter.at[kValues][kTaps - 1] = 1;
  return result;
}

template <int kStride>
constexpr auto make_transforms() {
  if constexpr (kStride == 1) {
    // These values round several times less than the usual 0, ±1, ±2.
    return toom_cook<6>({0.0, 0.625, -0.625, 1.5, -1.5}, 1);
  } else {
    // The outer taps meet only even inputs, and the middle tap only odd ones, which it just multiplies.
    Transforms<9> result = toom_cook<9>({0.0, 1.0, -1.0, 0.5}, 2);
    result.filter.at[5][1] = 1;
    for (int i = 0; i < kTile; ++i) result.input.at[5 + i][2 * i + 1] = result.output.at[5 + i][i] = 1;
    return result;
  }
}

// Points come in pairs ±v. Two rows of such a pair differ only in the signs of some columns.
template <class Coefficients>
constexpr bool is_pair(const Coefficients& matrix, int row) {
  if (row < 0 || row + 1 >= matrix.kRows) return false;
  for (int column = 0; column < matrix.kColumns; ++column) {
    const float entry = matrix.at[row][column];
    if (matrix.at[row + 1][column] != entry && matrix.at[row + 1][column] != -entry) return false;
  }
  return true;
}

// outer · inner, where one of them only adds and subtracts the members of each pair. That halves the
// arithmetic.
template <int kRows, int kBetween, int kColumns>
struct Factored {
  Matrix<kRows, kBetween> outer;
  Matrix<kBetween, kColumns> inner;

  constexpr Factored<kColumns, kBetween, kRows> transposed() const {
    return {inner.transposed(), outer.transposed()};
  }
};

template <int kRows, int kColumns>
constexpr Factored<kRows, kRows, kColumns> factored(const Matrix<kRows, kColumns>& matrix) {
  Factored<kRows, kRows, kColumns> result{{}, matrix};
  for (int row = 0; row < kRows; ++row) {
    result.outer.at[row][row] = 1;
    if (!is_pair(matrix, row)) continue;
    result.outer.at[row][row + 1] = result.outer.at[row + 1][row] = 1;
    result.outer.at[row + 1][row + 1] = -1;
    for (int column = 0; column < kColumns; ++column) {
      result.inner.at[row][column] = (matrix.at[row][column] + matrix.at[row + 1][column]) / 2;
      result.inner.at[row + 1][column] = (matrix.at[row][column] - matrix.at[row + 1][column]) / 2;
    }
    ++row;
  }
  return result;
}

template <int kStrideValue>
struct Scheme {
  static constexpr int kStride = kStrideValue;
  static constexpr int kPoints = (kTile - 1) * kStride + kTaps;
  static constexpr auto kInput = factored(make_transforms<kStride>().input);
  static constexpr auto kFilter = factored(make_transforms<kStride>().filter);
  static constexpr auto kOutput = factored(make_transforms<kStride>().output);
  static constexpr auto kInputAdjoint = kInput.transposed();
  static constexpr auto kFilterAdjoint = kFilter.transposed();
  static constexpr auto kOutputAdjoint = kOutput.transposed();

  // The transformed filter that one of a tile's kPoints² points meets. The points of the middle tap share
  // theirs.
  TOPGAN_INLINE static int64_t filter_of(int point) {
    return min(point / kPoints, kFilterPoints - 1) * kFilterPoints + min(point % kPoints, kFilterPoints - 1);
  }
};

// Once the loops are unrolled, a matrix's zeros cost nothing, nor does the first of its ones: −0 + v is v.
template <int kRows, int kColumns, class Value>
TOPGAN_INLINE void apply(const Matrix<kRows, kColumns>& matrix, const Value* values, Value* results) {
#pragma GCC unroll 9
  for (int row = 0; row < kRows; ++row) {
    Value sum = -Value{};
#pragma GCC unroll 9
    for (int column = 0; column < kColumns; ++column) {
      if (matrix.at[row][column] == 1) sum += values[column];
    }
#pragma GCC unroll 9
    for (int column = 0; column < kColumns; ++column) {
      if (matrix.at[row][column] != 0 && matrix.at[row][column] != 1)
        sum += values[column] * matrix.at[row][column];
    }
    results[row] = sum;
  }
}

template <const auto& kMatrix, class Value>
TOPGAN_INLINE void apply(const Value* values, Value* results) {
  Value between[kMatrix.inner.kRows];
  apply(kMatrix.inner, values, between);
  apply(kMatrix.outer, between, results);
}

// Matrix · X · Matrixᵀ, where load(i, j) gives an element of X and store(i, j, value) takes one of the
// result.
template <const auto& kMatrix, class Load, class Store>
TOPGAN_INLINE void transform(const Load& load, const Store& store) {
  constexpr int kFrom = kMatrix.inner.kColumns;
  constexpr int kTo = kMatrix.outer.kRows;
  using Value = decltype(load(0, 0));
  Value halfway[kFrom][kTo];
#pragma GCC unroll 9
  for (int i = 0; i < kFrom; ++i) {
    Value row[kFrom];
#pragma GCC unroll 9
    for (int j = 0; j < kFrom; ++j) row[j] = load(i, j);
    apply<kMatrix>(row, halfway[i]);
  }
#pragma GCC unroll 9
  for (int j = 0; j < kTo; ++j) {
    Value column[kFrom];
    Value results[kTo];
#pragma GCC unroll 9
    for (int i = 0; i < kFrom; ++i) column[i] = halfway[i][j];
    apply<kMatrix>(column, results);
#pragma GCC unroll 9
    for (int i = 0; i < kTo; ++i) store(i, j, results[i]);
  }
}

}  // namespace topgan::ops::TOPGAN_BACKEND
