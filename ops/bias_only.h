// The kernels of a bias_act that has only a bias, and perhaps an addend. Its backward pass needs only the
// slope, so it keeps signs in place of x.
#pragma once

#include "ops/branches.h"
#include "ops/pointwise.h"

namespace topgan::ops {

// Its inputs are x, the bias and the addend, of which the last two may be undefined.
BranchedOp bias_only(const Tensors& inputs, const Activation& activation);

// It also writes the signs, if autograd is to follow it.
PointwiseResults launch_bias_only(const Tensors& inputs, const Activation& activation,
                                  PointwiseOutputs wanted);

}  // namespace topgan::ops
