// From tensors to one launch of the pointwise kernel, for the ops that are built on it.
#pragma once

#include <ATen/core/Tensor.h>

#include "ops/activation.h"
#include "ops/autograd.h"
#include "ops/backend/pointwise.h"
#include "ops/fir.h"

namespace topgan::ops {

Slopes slopes_of(const Activation& activation);

// Gives kernels the addresses of tensors in the layouts that they read, and keeps any copies alive.
class KernelOperands {
 public:
  // `features` is the type of the images, which are on the device of `beside`.
  KernelOperands(const at::Tensor& beside, at::ScalarType features);

  const void* image(const at::Tensor& tensor);
  const void* rgb(const at::Tensor& tensor);
  PerSample noise(const at::Tensor& tensor);               // [N, 1, H, W] or [H, W]
  PerSample term(const at::Tensor& tensor, float absent);  // [N, C] or [C]

  // `terms` are by BiasActTerm, up to kOutputScale. The absent scales are 1, or 0 if these are gradients.
  void style_terms(at::TensorList terms, bool are_gradients, PerSample* target);

  // One term for each colour of [N, colours, C] or [colours, C].
  void colour_terms(const at::Tensor& tensor, PerSample* target);

 private:
  const at::Tensor& hold(at::Tensor tensor, at::ScalarType type);

  at::Device device_;
  at::ScalarType features_, real_;
  Tensors held_;
};

struct PointwiseOutputs {
  bool first = false, second = false, rgb = false, sums = false, signs = false;
  const Fir* filter = nullptr;  // Of the first.
};

struct PointwiseResults {
  at::Tensor first, second, rgb, signs, filtered;
  at::Tensor sums;  // [N, chunks, terms, C]
};

// Fills in the sizes and outputs of `args`, for features of this shape and these options, and launches it.
PointwiseResults launch_pointwise(Pointwise args, at::IntArrayRef shape, const at::TensorOptions& options,
                                  const PointwiseOutputs& wanted);

}  // namespace topgan::ops
