// How the threads share a convolution.
#pragma once

#include "ops/cpu/weights.h"

namespace topgan::ops::TOPGAN_ISA {

struct Range {
  int64_t begin, end;

  TOPGAN_INLINE int64_t size() const { return end - begin; }
  // Up to `length` items of this range from `first` on.
  TOPGAN_INLINE Range piece(int64_t first, int64_t length) const {
    return {first, lesser(first + length, end)};
  }
};

using ConvPart = void (*)(const Convolution& conv, Range items, Range columns);

// Gives each thread some of the `items` (tiles or pixels, in whole `unit`s) and some of the weight's columns.
// Threads with different items write a weight gradient each, and those are then added in a fixed order.
void run_in_parts(const Convolution& conv, bool outputs_across, int64_t items, int64_t unit, ConvPart part);

}  // namespace topgan::ops::TOPGAN_ISA
