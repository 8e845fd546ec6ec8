// A separable FIR as the kernels take it, for the ops that launch one.
#pragma once

#include "ops/backend/upfirdn2d.h"
#include "ops/upfirdn2d.h"

namespace topgan::ops {

struct Fir {
  FirAxis vertical, horizontal;
  Extent in, out;

  // Throws if the options don't fit x.
  static Extent output_extent(const at::Tensor& x, const Filter& filter, const FirOptions& options);
  static Fir of(const at::Tensor& x, const Filter& filter, const FirOptions& options);

  Fir adjoint() const;

  at::Tensor empty_output(const at::Tensor& x) const;
  Upfirdn2d arguments(const at::Tensor& dense_x, const at::Tensor& y) const;  // One may be undefined.

  // The filtered x plus the addend, which may be undefined. It can be differentiated to any order.
  at::Tensor operator()(const at::Tensor& x, const at::Tensor& addend = {}) const;

  // Returns `y`, which was computed otherwise, as that.
  at::Tensor as_output(const at::Tensor& y, const at::Tensor& x, const at::Tensor& addend = {}) const;
};

}  // namespace topgan::ops
