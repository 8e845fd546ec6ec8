#pragma once

#include "ops/backend/tensor_types.h"

namespace topgan::ops {

enum class ConvOperand : uint8_t { kInput, kWeight, kOutput };

// y = gain · (x ⋆ weight) in float32, solved for one operand: 3×3 with a stride of 1 or 2, or 1×1 with
// neither stride nor padding. The weight is channels-last, or the transpose of that. x is covered by the
// kernel's positions.
struct Convolution {
  static constexpr const char* kName = "convolution";

  ConvOperand wanted;
  int64_t samples, inputs, outputs;
  Extent in, out, padding;
  int64_t size, stride;
  int64_t input_stride, output_stride, tap_stride;  // Of the weight.
  float gain;
  Type type;  // Of x and y: float32, or for 3×3 also bfloat16.
  void* x;
  float* weight;
  void* y;
};

}  // namespace topgan::ops
