// upfirdn2d and bias_act in one pass over the features, in either order. The filter keeps the resolution: it
// is the one that follows a transposed convolution, or precedes a strided one.
#pragma once

#include "ops/bias_act.h"
#include "ops/upfirdn2d.h"

namespace topgan::ops {

// bias_act(upfirdn2d(x, …), …)
at::Tensor blur_bias_act(const at::Tensor& x, const Filter& filter, const FirOptions& options,
                         const BiasActTerms& terms, const Activation& activation);

// upfirdn2d(bias_act(x, …), …), for a bias [C].
at::Tensor bias_act_blur(const at::Tensor& x, const at::Tensor& bias, const Activation& activation,
                         const Filter& filter, const FirOptions& options);

}  // namespace topgan::ops
