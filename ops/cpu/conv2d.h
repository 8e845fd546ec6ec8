// What the 1×1 and the 3×3 kernels share: their view of the weight, and how threads divide the work.
#pragma once

#include "ops/backend/conv2d.h"
#include "ops/cpu/gemm.h"
#include "ops/cpu/parallel.h"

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

  // Copies `count` rows of a panel to target[row][panel], times the gain, with zeros beyond the last
  // column.
  TOPGAN_INLINE void copy_panel(int64_t row, int64_t count, int64_t column, int64_t tap, float gain,
                                int64_t panel, float* target) const {
    const int64_t width = min<int64_t>(panel, columns - column);
    const float* source = at(row, column, tap);
    if (width < panel) std::memset(target, 0, count * panel * sizeof(float));
    if (column_stride == 1) {
      for (int64_t i = 0; i < count; ++i) {
        for_lanes<float>(width, [&]<class S>(S, int64_t j) TOPGAN_INLINE_LAMBDA {
          S::store(target + i * panel + j, S::load(source + i * row_stride + j) * gain);
        });
      }
      return;
    }
    int64_t i = 0;
    for (; row_stride == 1 && width % kLanes == 0 && i + kLanes <= count; i += kLanes) {
      for (int64_t j = 0; j < width; j += kLanes)
        copy_transposed(source + j * column_stride + i, gain, panel, target + i * panel + j);
    }
    for (; i < count; ++i) {
      for (int64_t j = 0; j < width; ++j)
        target[i * panel + j] = source[i * row_stride + j * column_stride] * gain;
    }
  }

 private:
  TOPGAN_INLINE void copy_transposed(const float* source, float gain, int64_t panel, float* target) const {
    Floats::Value square[kLanes];
    for (int j = 0; j < kLanes; ++j) square[j] = Floats::load(source + j * column_stride) * gain;
    transpose(square, std::make_integer_sequence<int, kLanes>());
    for (int i = 0; i < kLanes; ++i) Floats::store(target + i * panel, square[i]);
  }
};

// For a weight gradient, the columns are whichever channels are adjacent in memory.
TOPGAN_INLINE bool outputs_across(const Convolution& conv) {
  return conv.wanted == ConvOperand::kWeight ? conv.output_stride < conv.input_stride
                                             : conv.wanted == ConvOperand::kOutput;
}

// One piece of the work: some of the items (tiles or pixels), and some of the weight's columns.
struct ConvPart {
  Convolution conv;
  Range items;
  Range rows;  // Of the weight: all, except for its gradient.
  Range columns;
  int64_t most_items;    // Of any part.
  bool repeats_weights;  // This thread's last part had the same rows and columns.
  void* seam;  // Room for a row of x, where the data gradient's first tiles overlap those of the part before.
};

struct ConvKernel {
  int64_t items;
  int64_t item_unit;    // A part has a whole number of these.
  int64_t least_items;  // Of a part that is cut only so that another thread can take it over.
  void (*compute)(const ConvPart&);
  void (*add_seam)(const ConvPart&);  // Once all parts are computed.
};

// Parts with different items write a weight gradient each, and
// those are then added in a fixed order.
void run_in_parts(const Convolution& conv, bool outputs_across, const ConvKernel& kernel);

}  // namespace topgan::ops::TOPGAN_BACKEND
