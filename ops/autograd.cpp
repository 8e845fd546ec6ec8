#include "ops/autograd.h"

namespace topgan::ops {
namespace {

struct LinearFunction : torch::autograd::Function<LinearFunction> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const LinearMap& map) {
    save_value(context, LinearMap{map.adjoint, map.apply});
    return map.apply(x);
  }

  static variable_list backward(AutogradContext* context, const variable_list& dy) {
    return {apply_linear(dy[0], saved_value<LinearMap>(context)), {}};
  }
};

}  // namespace

at::Tensor apply_linear(const at::Tensor& x, const LinearMap& map) {
  return at::GradMode::is_enabled() && x.requires_grad() ? LinearFunction::apply(x, map) : map.apply(x);
}

}  // namespace topgan::ops
