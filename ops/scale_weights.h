// Readies the weights of several convolutions in one launch: scaled, cast and laid out as the convolution
// reads them.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace topgan::ops {

struct WeightSpec {
  at::Tensor weight;        // [O, I, k, k]
  at::ScalarType features;  // The type in which its convolution runs.
  double gain = 1;
  bool transposed = false;  // Of the convolution.
  bool normalised =
      false;  // Also divides each output's weights by their largest magnitude, taken as a constant.
};

// `weight` times `gain` is the scaled weight. If all weights need only their gains, none is copied.
struct ScaledWeight {
  at::Tensor weight;
  double gain = 1;
};

struct ScaledWeights {
  std::vector<ScaledWeight> layers;
  // [layers, O, I]: the sums over the taps of the scaled weights' squares, with zeros beyond each layer's
  // channels.
  at::Tensor squares;
};

ScaledWeights scale_weights(const std::vector<WeightSpec>& specs, bool with_squares);

}  // namespace topgan::ops
