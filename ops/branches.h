// A residual block reads its input twice: as it is, and downsampled. The op that makes the input makes both,
// so that its backward pass can upsample and add their gradients as it reads them.
#pragma once

#include <optional>

#include "ops/autograd.h"
#include "ops/backend/upfirdn2d.h"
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

// For the ops that make both.

// Like a BackwardRule. If `branch` has an x, the kernel is to add its result to the call's first gradient.
using BranchedRule = std::function<Tensors(const BackwardCall&, const Upfirdn2d& branch)>;

// with_backward for y and its downsampled copy. A rule that is to be differentiated gets the sum ready.
Branches with_branched_backward(const Tensors& inputs, const at::Tensor& y, Tensors saved,
                                const Downsampling& downsampling, BranchedRule rule);

}  // namespace topgan::ops
