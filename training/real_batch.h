#pragma once

#include <ATen/core/Tensor.h>

namespace topgan::training {

// One process's share of a batch of real images, on the device. Process r of N holds the global indices
// from r · batch / N up to (r + 1) · batch / N.
struct RealBatch {
  at::Tensor images;  // [n, C, R, R], best channels-last: bytes, or reals in [−1, 1].
  at::Tensor labels;  // [n, label_dim], or undefined.
};

}  // namespace topgan::training
