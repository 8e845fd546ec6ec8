#pragma once

#include "ops/backend/scalar_math.h"
#include "ops/backend/tensor_types.h"

namespace topgan::ops {

inline constexpr int kMaxScaledWeights = 32;  // More than a generator has at any resolution.

struct WeightLayer {
  int outputs, inputs, taps;
  Type type;        // Of `scaled`.
  bool transposed;  // `scaled` is [inputs, taps, outputs].
  bool normalised;  // Each output's weights are also divided by their largest magnitude.
  double gain;
  const void* weight;  // [outputs, taps, inputs]
  void* scaled;        // May be null.
  void* gradient;      // Like `weight`, for the backward pass.

  TOPGAN_INLINE int64_t scaled_index(int64_t output, int64_t tap, int64_t input) const {
    return transposed ? (input * taps + tap) * outputs + output : (output * taps + tap) * inputs + input;
  }
};

// Scales and casts the weights of several layers, and sums their squares over the taps. The backward pass
// finds the gradients of both in their places.
struct ScaleWeights {
  static constexpr const char* kName = "scale_weights";

  Type type;  // Of the weights: float32 or float64.
  bool backward;
  int count, most_outputs, most_inputs;
  void* squares;  // [count, most_outputs, most_inputs], with zeros beyond each layer; may be null.
  WeightLayer layers[kMaxScaledWeights];
};

}  // namespace topgan::ops
