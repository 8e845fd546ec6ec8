#include "ops/padded_stack.h"

#include <ATen/ATen.h>

#include "ops/autograd.h"

namespace topgan::ops {
namespace {

// Along `dim`, with each tensor padded to `width`. An undefined one stands for zeros of the given shape.
at::Tensor cat_padded(const Tensors& tensors, int64_t dim, int64_t width) {
  const at::Tensor& model = *std::ranges::find_if(tensors, &at::Tensor::defined);
  const auto size_of = [&](const at::Tensor& tensor) { return tensor.defined() ? tensor.size(dim) : 0; };
  at::Tensor zero;
  Tensors pieces;
  for (const at::Tensor& tensor : tensors) {
    if (tensor.defined()) pieces.push_back(tensor);
    if (size_of(tensor) == width) continue;
    if (!zero.defined()) zero = at::zeros({}, model.options());
    at::DimVector shape(model.sizes());
    shape[dim] = width - size_of(tensor);
    pieces.push_back(zero.expand(shape));
  }
  return at::cat(pieces, dim).unflatten(dim, {std::ssize(tensors), width});
}

}  // namespace

at::Tensor stack_padded(const Tensors& tensors, int64_t width) { return cat_padded(tensors, 0, width); }

Tensors unbind_padded(const at::Tensor& stacked, const std::vector<int64_t>& widths) {
  const at::Tensor values = stacked.detach();
  Tensors views;
  views.reserve(widths.size());
  for (int64_t layer = 0; layer < std::ssize(widths); ++layer)
    views.push_back(values[layer].narrow(-1, 0, widths[layer]).detach());
  return with_backward({stacked}, views, {},
                       [dim = stacked.dim() - 2, width = stacked.size(-1)](const BackwardCall& call) {
                         return Tensors{cat_padded(call.gradients, dim, width).movedim(dim, 0)};
                       });
}

}  // namespace topgan::ops
