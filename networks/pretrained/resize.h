#pragma once

#include <ATen/core/Tensor.h>

namespace topgan::networks {

// LibTorch's bicubic resizing with antialiasing, to a square. On a CPU it takes a third to a half of the
// time.
class BicubicResize {
 public:
  // For pictures like these, [N, C, H, W].
  BicubicResize(const at::Tensor& like, int64_t side);

  // To float32, channels-last.
  at::Tensor operator()(const at::Tensor& pictures) const;

 private:
  // Each output is a weighted sum of some inputs. Both are [outputs, taps].
  struct Axis {
    at::Tensor inputs, weights;
  };

  static Axis axis_of(int64_t inputs, int64_t outputs);

  int64_t side_;
  Axis vertical_, horizontal_;
};

}  // namespace topgan::networks
