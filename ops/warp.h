#pragma once

#include <ATen/core/Tensor.h>

namespace topgan::ops {

// Resamples images [N, C, H, W] through affine maps without aliasing (Karras et al. 2020, appendix B).
//
// matrices [N, 2, 3] take an output position to the input position that it shows, in pixels from the centre.
// The image is reflected once about each edge, and is black beyond that. Only the images get a gradient.
at::Tensor warp(const at::Tensor& images, const at::Tensor& matrices);

}  // namespace topgan::ops
