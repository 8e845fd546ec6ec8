// How ops join autograd. An op computes its outputs without it, and then gives them a backward rule.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

namespace topgan::ops {

using Tensors = std::vector<at::Tensor>;

struct BackwardCall {
  Tensors saved;
  Tensors gradients;         // By output. Undefined stands for zero, and at least one is defined.
  std::vector<bool> wanted;  // By input.
};

// Returns a gradient for each input. It runs in grad mode if it is itself to be differentiated.
using BackwardRule = std::function<Tensors(const BackwardCall&)>;

// Whether autograd is to follow an op with these inputs.
bool needs_backward(const Tensors& inputs);

// Returns `outputs` as functions of `inputs`. Any of the tensors may be undefined.
Tensors with_backward(const Tensors& inputs, Tensors outputs, Tensors saved, BackwardRule rule);

// A linear function of a tensor. It and its adjoint are each other's derivative, to any order.
struct LinearMap {
  std::function<at::Tensor(const at::Tensor&)> apply, adjoint;
};

at::Tensor apply_linear(const at::Tensor& x, const LinearMap& map);

}  // namespace topgan::ops
