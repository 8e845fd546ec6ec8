#pragma once

#include <torch/csrc/autograd/autograd.h>

#include <functional>
#include <vector>

namespace topgan::testing {

using Tensors = std::vector<at::Tensor>;
using Op = std::function<at::Tensor(const Tensors&)>;

struct Derivatives {
  at::Tensor y;
  Tensors first;  // Of ⟨y, dy⟩, by each input.
  // The same from a backward pass that is itself recorded, which takes another route.
  Tensors first_in_graph;
  Tensors second;  // Of ½ Σ ‖first‖², by each input and then by dy.
};

inline Derivatives derivatives(const Op& op, Tensors inputs, at::Tensor dy) {
  for (at::Tensor& input : inputs) input = input.detach().requires_grad_();
  dy = dy.detach().requires_grad_();
  Derivatives result{op(inputs)};
  result.first = torch::autograd::grad({result.y}, inputs, {dy}, true, false);
  result.first_in_graph = torch::autograd::grad({result.y}, inputs, {dy}, true, true);
  at::Tensor sum = at::zeros({}, dy.options().dtype(at::kDouble));
  for (const at::Tensor& gradient : result.first_in_graph)
    sum = sum + gradient.to(at::kDouble).square().sum() / 2;
  inputs.push_back(dy);
  result.second = torch::autograd::grad({sum}, inputs, {}, false, false, true);
  return result;
}

}  // namespace topgan::testing
