// The kernels of bias_act on tensors, without autograd.
#pragma once

#include "ops/bias_act.h"
#include "ops/kernels.h"

namespace topgan::ops {

struct BiasActCall {
  at::Tensor x;
  BiasActTerms terms;
  Activation activation;
  std::vector<at::Tensor> output_scales;
  bool from_output = false;  // For the backward pass: x holds the output.
};

struct BiasActGradients {
  at::Tensor dx;
  at::Tensor sums;  // [N, chunks, 1 or kBiasActSums, C]

  at::Tensor sums_per_sample() const { return sums.size(1) == 1 ? sums.squeeze(1) : sums.sum(1); }
};

std::vector<at::Tensor> launch_forward(const BiasActCall& call);
BiasActGradients launch_backward(const BiasActCall& call, const std::vector<at::Tensor>& dy, bool want_dx,
                                 bool want_sums);

}  // namespace topgan::ops
