// A residual block reads its input twice: as it is, and downsampled. The op that makes the input makes both
// in one pass, and its backward pass upsamples and adds their gradients as it reads them.
#pragma once

#include <optional>

#include "ops/autograd.h"
#include "ops/fir.h"
#include "ops/upfirdn2d.h"

namespace topgan::ops {

struct Downsampling {
  Filter filter;
  FirOptions options;
};

struct Branches {
  at::Tensor unchanged, filtered;
};

// As an op of its own. Without a downsampling, `filtered` is undefined.
Branches branches_of(const at::Tensor& y, const std::optional<Downsampling>& downsampling);

// The kernels of an op that makes both.
struct BranchedOp {
  struct Forward {
    Branches outputs;
    Tensors saved;
  };

  Tensors inputs;                              // The first has the extent of the result.
  std::function<Forward(const Fir*)> forward;  // With null, it filters nothing.
  // If `branch` has an x, the kernel is to add its result to the call's first gradient. A rule that is to be
  // differentiated gets the sum ready.
  std::function<Tensors(const BackwardCall&, const Upfirdn2d& branch)> backward;
};

Branches branches_of(const BranchedOp& op, const std::optional<Downsampling>& downsampling);

}  // namespace topgan::ops
