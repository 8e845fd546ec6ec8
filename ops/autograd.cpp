#include "ops/autograd.h"

#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>

namespace topgan::ops {
namespace {

using torch::autograd::AutogradContext;

// Autograd takes no undefined tensors, so they are left out and put back.
Tensors defined_ones(const Tensors& tensors) {
  Tensors defined;
  std::ranges::copy_if(tensors, std::back_inserter(defined), &at::Tensor::defined);
  return defined;
}

std::vector<bool> are_defined(const Tensors& tensors) {
  std::vector<bool> defined(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) defined[i] = tensors[i].defined();
  return defined;
}

Tensors put_back(const Tensors& defined_tensors, const std::vector<bool>& defined) {
  Tensors tensors(defined.size());
  for (size_t i = 0, next = 0; i < defined.size(); ++i) {
    if (defined[i]) tensors[i] = defined_tensors[next++];
  }
  return tensors;
}

struct Rule : torch::CustomClassHolder {
  BackwardRule backward;
  std::vector<bool> has_input, has_output;
};

struct Op : torch::autograd::Function<Op> {
  struct Computed {
    Tensors outputs, saved;
    c10::intrusive_ptr<Rule> rule;
  };

  static Tensors forward(AutogradContext* context, at::TensorList /*inputs*/, Computed* computed) {
    context->set_materialize_grads(false);
    context->save_for_backward(std::move(computed->saved));
    context->saved_data["rule"] = at::IValue::make_capsule(computed->rule);
    return std::move(computed->outputs);
  }

  static Tensors backward(AutogradContext* context, const Tensors& gradients) {
    const auto& rule = static_cast<const Rule&>(*context->saved_data.at("rule").toCapsule());
    const size_t inputs = rule.has_input.size();
    BackwardCall call{context->get_saved_variables(), put_back(gradients, rule.has_output),
                      std::vector<bool>(inputs)};
    for (size_t input = 0, edge = 0; input < inputs; ++input)
      call.wanted[input] = rule.has_input[input] && context->needs_input_grad(edge++);
    const Tensors all =
        std::ranges::any_of(gradients, &at::Tensor::defined) ? rule.backward(call) : Tensors(inputs);
    Tensors results;
    for (size_t input = 0; input < inputs; ++input) {
      if (rule.has_input[input]) results.push_back(call.wanted[input] ? all.at(input) : at::Tensor());
    }
    results.emplace_back();  // For `computed`.
    return results;
  }
};

}  // namespace

bool needs_backward(const Tensors& inputs) {
  return at::GradMode::is_enabled() && std::ranges::any_of(inputs, [](const at::Tensor& input) {
           return input.defined() && input.requires_grad();
         });
}

Tensors with_backward(const Tensors& inputs, Tensors outputs, Tensors saved, BackwardRule rule) {
  if (!needs_backward(inputs)) return outputs;
  Op::Computed computed{defined_ones(outputs), std::move(saved), c10::make_intrusive<Rule>()};
  computed.rule->backward = std::move(rule);
  computed.rule->has_input = are_defined(inputs);
  computed.rule->has_output = are_defined(outputs);
  const Tensors given = defined_ones(inputs);
  return put_back(Op::apply(at::TensorList(given), &computed), computed.rule->has_output);
}

at::Tensor apply_linear(const at::Tensor& x, const LinearMap& map) {
  const at::Tensor y = [&] {
    const at::NoGradGuard no_grad;
    return map.apply(x);
  }();
  return with_backward({x}, {y}, {}, [adjoint = LinearMap{map.adjoint, map.apply}](const BackwardCall& call) {
    return Tensors{apply_linear(call.gradients[0], adjoint)};
  })[0];
}

}  // namespace topgan::ops
