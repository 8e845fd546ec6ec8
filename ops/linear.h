#pragma once

#include <ATen/core/Tensor.h>

namespace topgan::ops {

// x [L, N, I] times the transpose of weight [L, O, I], for each of L layers. It has all derivatives. Unlike
// bmm's, the weight's gradient has the weight's layout, and so needs no copy.
at::Tensor batched_linear(const at::Tensor& x, const at::Tensor& weight);

// gain · x · weightᵀ, for x [N, I] and weight [O, I].
at::Tensor linear(const at::Tensor& x, const at::Tensor& weight, double gain);

}  // namespace topgan::ops
