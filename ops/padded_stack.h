// Layers of unequal width as one tensor, so that one operator serves them all.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace topgan::ops {

// [C_l, …] for each layer l to [L, width, …], with zeros beyond each C_l.
at::Tensor stack_padded(const std::vector<at::Tensor>& tensors, int64_t width);

// [L, …, width] to views […, widths[l]]. Unlike slices, they share one launch in the backward pass.
std::vector<at::Tensor> unbind_padded(const at::Tensor& stacked, const std::vector<int64_t>& widths);

}  // namespace topgan::ops
