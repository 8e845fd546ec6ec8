#include "ops/conv2d.h"

#include <array>

#include "ops/autograd.h"
#include "ops/conv2d_launch.h"
#include "ops/dispatch.h"
#include "ops/reference.h"
#include "ops/runtime.h"

namespace topgan::ops {
namespace {

using Operands = std::array<at::Tensor, 3>;  // By ConvOperand.

at::Tensor solve_for(ConvOperand wanted, const ConvShape& shape, const Operands& operands);

// The two operands other than `wanted`, in their order.
std::array<size_t, 2> others(ConvOperand wanted) {
  return {wanted == ConvOperand::kInput ? 1U : 0U, wanted == ConvOperand::kOutput ? 1U : 2U};
}

Operands placed(ConvOperand wanted, const at::Tensor& first, const at::Tensor& second) {
  Operands operands;
  operands[others(wanted)[0]] = first;
  operands[others(wanted)[1]] = second;
  return operands;
}

struct Conv : torch::autograd::Function<Conv> {
  using Saved = std::pair<ConvOperand, ConvShape>;

  static at::Tensor forward(AutogradContext* context, const at::Tensor& first, const at::Tensor& second,
                            ConvOperand wanted, const ConvShape& shape) {
    context->save_for_backward({first, second});
    save_value(context, Saved{wanted, shape});
    const auto [x, weight, y] = placed(wanted, first, second);
    return launch_conv(wanted, shape, x, weight, y);
  }

  // The incoming gradient takes the result's place, and each input is solved for in turn.
  static variable_list backward(AutogradContext* context, const variable_list& incoming) {
    const auto& [wanted, shape] = saved_value<Saved>(context);
    const variable_list saved = context->get_saved_variables();
    Operands operands = placed(wanted, saved[0], saved[1]);
    operands[static_cast<size_t>(wanted)] = incoming[0];
    variable_list gradients(4);
    for (size_t i = 0; i < 2; ++i) {
      if (context->needs_input_grad(i)) {
        gradients[i] = solve_for(static_cast<ConvOperand>(others(wanted)[i]), shape, operands);
      }
    }
    return gradients;
  }
};

at::Tensor solve_for(ConvOperand wanted, const ConvShape& shape, const Operands& operands) {
  return Conv::apply(operands[others(wanted)[0]], operands[others(wanted)[1]], wanted, shape);
}

ConvShape checked_shape(const at::Tensor& image, const at::Tensor& weight, const ConvGeometry& geometry,
                        Extent input) {
  TORCH_CHECK(image.dim() == 4 && weight.dim() == 4, "conv2d takes 4 dimensions, not ", image.sizes(),
              " and ", weight.sizes());
  TORCH_CHECK(geometry.stride >= 1 && geometry.padding.height >= 0 && geometry.padding.width >= 0 &&
                  input.height + 2 * geometry.padding.height >= weight.size(2) &&
                  input.width + 2 * geometry.padding.width >= weight.size(3),
              "conv2d: the kernel ", weight.sizes(), " does not fit the padded image");
  return {geometry, input, at::DimVector(weight.sizes()), at::DimVector(weight.strides()),
          weight.scalar_type()};
}

}  // namespace

at::Tensor conv2d(const at::Tensor& x, const at::Tensor& weight, const ConvGeometry& geometry) {
  const ConvShape shape = checked_shape(x, weight, geometry, extent_of(x));
  TORCH_CHECK(x.size(1) == weight.size(1) * geometry.groups, "conv2d: the kernel ", weight.sizes(),
              " does not take the channels of ", x.sizes());
  if (implementation() == Implementation::kReference) return reference::conv2d(x, weight, geometry);
  return solve_for(ConvOperand::kOutput, shape, {x, weight, {}});
}

at::Tensor conv2d_transposed(const at::Tensor& y, const at::Tensor& weight, const ConvGeometry& geometry,
                             Extent extent) {
  const ConvShape shape = checked_shape(y, weight, geometry, extent);
  const Extent output = shape.output();
  TORCH_CHECK(y.size(1) == weight.size(0) && y.size(2) == output.height && y.size(3) == output.width,
              "conv2d_transposed: ", y.sizes(), " is not what the kernel ", weight.sizes(),
              " makes of that extent");
  if (implementation() == Implementation::kReference)
    return reference::conv2d_transposed(y, weight, geometry, extent);
  return solve_for(ConvOperand::kInput, shape, {at::Tensor(), weight, y});
}

}  // namespace topgan::ops
