#include "ops/cpu/conv2d.h"

#include <omp.h>

#include "ops/backend/backend.h"
#include "ops/cpu/parallel.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

struct Split {
  int64_t item_parts, column_parts;
};

// Threads with the same items each prepare them, and threads with the same columns each prepare those.
// Preparing a column costs about as much as multiplying 12 items by it, and preparing an item as much as 24
// columns.
Split best_split(int64_t items, int64_t unit, int64_t columns, int64_t threads) {
  const int64_t units = ceil_div(items, unit);
  const int64_t panels = ceil_div(columns, kPanelColumns);
  Split best{1, 1};
  int64_t least = INT64_MAX;
  for (int64_t item_parts = 1; item_parts <= min(threads, units); ++item_parts) {
    const int64_t column_parts = min(threads / item_parts, panels);
    const int64_t cost =
        (ceil_div(units, item_parts) * unit + 12) * (ceil_div(panels, column_parts) * kPanelColumns + 24);
    if (cost < least) best = {item_parts, column_parts};
    least = min(least, cost);
  }
  return best;
}

Range share_of(int64_t count, int64_t unit, int64_t part, int64_t parts) {
  const int64_t units = ceil_div(count, unit);
  return {units * part / parts * unit, min(units * (part + 1) / parts * unit, count)};
}

}  // namespace

void run_in_parts(const Convolution& conv, bool outputs_across, int64_t items, int64_t unit, ConvPart part) {
  const int64_t columns = outputs_across ? conv.outputs : conv.inputs;
  const Split split = best_split(items, unit, columns, omp_get_max_threads());
  const int64_t weights = conv.inputs * conv.outputs * conv.size * conv.size;
  const int64_t copies = conv.wanted == ConvOperand::kWeight ? split.item_parts - 1 : 0;
  float* partial = copies > 0 ? new float[copies * weights] : nullptr;
#pragma omp parallel for
  for (int64_t index = 0; index < split.item_parts * split.column_parts; ++index) {
    const int64_t item_part = index / split.column_parts;
    Convolution own = conv;
    if (copies > 0 && item_part > 0) own.weight = partial + (item_part - 1) * weights;
    part(own, share_of(items, unit, item_part, split.item_parts),
         share_of(columns, kPanelColumns, index % split.column_parts, split.column_parts));
  }
  for (int64_t copy = 0; copy < copies; ++copy) {
#pragma omp parallel for simd if (parallel : weights >= kParallelElements)
    for (int64_t i = 0; i < weights; ++i) conv.weight[i] += partial[copy * weights + i];
  }
  delete[] partial;
}

void convolution(const Convolution& conv, Stream /*stream*/) {
  (conv.size == 1 ? conv2d_1x1 : conv2d_winograd)(conv);
}

}  // namespace topgan::ops::TOPGAN_BACKEND
