// Small aids for writing autograd rules.
#pragma once

#include <torch/csrc/autograd/custom_function.h>

#include <functional>
#include <utility>

namespace topgan::ops {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

template <class T>
struct SavedValue : torch::CustomClassHolder {
  explicit SavedValue(T saved) : value(std::move(saved)) {}
  T value;
};

// Keeps one value that is not a tensor for the backward pass.
template <class T>
void save_value(AutogradContext* context, T value) {
  context->saved_data["value"] =
      at::IValue::make_capsule(c10::make_intrusive<SavedValue<T>>(std::move(value)));
}

template <class T>
const T& saved_value(AutogradContext* context) {
  return static_cast<const SavedValue<T>&>(*context->saved_data.at("value").toCapsule()).value;
}

// A linear function of a tensor. It and its adjoint are each other's derivative, to any order.
struct LinearMap {
  std::function<at::Tensor(const at::Tensor&)> apply, adjoint;
};

at::Tensor apply_linear(const at::Tensor& x, const LinearMap& map);

}  // namespace topgan::ops
