// What the 1×1 and the 3×3 kernels share: their view of the weight, and how threads divide the work.
#pragma once

#include "ops/backend/conv2d.h"
#include "ops/cpu/gemm.h"

namespace topgan::ops::TOPGAN_BACKEND {

void conv2d_1x1(const Convolution& conv);
void conv2d_winograd(const Convolution& conv);

// A convolution's weight as a matrix per tap, whose columns run along the kernels' vectors.
struct WeightMatrices {
  float* data;
  int64_t rows, columns;
  int64_t row_stride, column_stride, tap_stride;

  // The columns are the output channels if `outputs_across`, and otherwise the input channels.
  TOPGAN_INLINE WeightMatrices(const Convolution& conv, bool outputs_across)
      : data(conv.weight),
        rows(outputs_across ? conv.inputs : conv.outputs),
        columns(outputs_across ? conv.outputs : conv.inputs),
        row_stride(outputs_across ? conv.input_stride : conv.output_stride),
        column_stride(outputs_across ? conv.output_stride : conv.input_stride),
        tap_stride(conv.tap_stride) {}

  TOPGAN_INLINE float* at(int64_t row, int64_t column, int64_t tap = 0) const {
    return data + row * row_stride + column * column_stride + tap * tap_stride;
  }

  // Copies `count` rows of a panel to target[row][kPanelColumns], times the gain, with zeros beyond the last
  // column.
  TOPGAN_INLINE void copy_panel(int64_t row, int64_t count, int64_t column, int64_t tap, float gain,
                                float* target) const {
    const int64_t width = min<int64_t>(kPanelColumns, columns - column);
    const float* source = at(row, column, tap);
    if (width < kPanelColumns) std::memset(target, 0, count * kPanelColumns * sizeof(float));
    if (column_stride == 1) {
      for (int64_t i = 0; i < count; ++i) {
        for_lanes<float>(width, [&]<class S>(S, int64_t j) TOPGAN_INLINE_LAMBDA {
          S::store(target + i * kPanelColumns + j, S::load(source + i * row_stride + j) * gain);
        });
      }
      return;
    }
    int64_t i = 0;
    for (; row_stride == 1 && width == kPanelColumns && i + 4 <= count; i += 4) {
      for (int64_t j = 0; j < kPanelColumns; j += 4)
        transpose_four(source + j * column_stride + i, gain, target + i * kPanelColumns + j);
    }
    for (; i < count; ++i) {
      for (int64_t j = 0; j < width; ++j)
        target[i * kPanelColumns + j] = source[i * row_stride + j * column_stride] * gain;
    }
  }

 private:
  TOPGAN_INLINE void transpose_four(const float* source, float gain, float* target) const {
    using Four = Simd<float, 4>;
    const auto column = [&](int64_t j)
                            TOPGAN_INLINE_LAMBDA { return Four::load(source + j * column_stride) * gain; };
    const Four::Value pairs[] = {
        shuffle<0, 4, 1, 5>(column(0), column(1)), shuffle<0, 4, 1, 5>(column(2), column(3)),
        shuffle<2, 6, 3, 7>(column(0), column(1)), shuffle<2, 6, 3, 7>(column(2), column(3))};
    for (int64_t i = 0; i < 4; i += 2) {
      Four::store(target + i * kPanelColumns, shuffle<0, 1, 4, 5>(pairs[i], pairs[i + 1]));
      Four::store(target + (i + 1) * kPanelColumns, shuffle<2, 3, 6, 7>(pairs[i], pairs[i + 1]));
    }
  }
};

// For a weight gradient, the columns are whichever channels are adjacent in memory.
TOPGAN_INLINE bool outputs_across(const Convolution& conv) {
  return conv.wanted == ConvOperand::kWeight ? conv.output_stride < conv.input_stride
                                             : conv.wanted == ConvOperand::kOutput;
}

struct Range {
  int64_t begin, end;

  TOPGAN_INLINE int64_t size() const { return end - begin; }
  // Up to `length` items of this range from `first` on.
  TOPGAN_INLINE Range piece(int64_t first, int64_t length) const { return {first, min(first + length, end)}; }
};

using ConvPart = void (*)(const Convolution& conv, Range items, Range columns);

// Gives each thread some of the `items` (tiles or pixels, in whole `unit`s) and some of the weight's columns.
// Threads with different items write a weight gradient each, and those are then added in a fixed order.
void run_in_parts(const Convolution& conv, bool outputs_across, int64_t items, int64_t unit, ConvPart part);

}  // namespace topgan::ops::TOPGAN_BACKEND
