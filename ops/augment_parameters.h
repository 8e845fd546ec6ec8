#pragma once

#include <ATen/core/Tensor.h>

#include "ops/backend/augment_parameters.h"

namespace topgan::ops {

// The parameters [N, kAugmentFields], in float64, of the transforms of images [N, C, H, W].
// `strength` is a float64 scalar. The draws are float32: [N, kTransforms, kUniformsPerTransform] and
// [N, kTransforms, kNormalsPerTransform].
at::Tensor augment_parameters(const at::Tensor& images, const AugmentSpec& spec, const at::Tensor& strength,
                              const at::Tensor& uniforms, const at::Tensor& normals);

}  // namespace topgan::ops
