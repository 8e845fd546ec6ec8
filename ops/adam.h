// Adam with β₁ = 0, which needs no first moment, in one pass over flat buffers:
//
//     v ← β₂ v + (1 − β₂) g²,   θ ← θ − learning_rate · g / (√(v / (1 − β₂^count)) + ε)
//
// NaN in g counts as 0 and ±∞ as ±10⁵.
#pragma once

#include <ATen/core/Tensor.h>

#include <cmath>

namespace topgan::ops {

struct AdamTensors {
  at::Tensor parameters, gradients, second_moments;
  at::Tensor non_finite;  // An int64 scalar. The number of gradients that were not finite is added to it.
};

struct AdamStep {
  double learning_rate, beta2;
  int64_t count;  // Of the steps so far, this one included.
  double epsilon = 1e-8;

  double bias_correction() const { return 1 - std::pow(beta2, count); }
};

void adam_update(const AdamTensors& tensors, const AdamStep& step);

}  // namespace topgan::ops
