// The augmentation pipeline of Karras et al. 2020. For fixed random numbers it is affine in the images.
#pragma once

#include <ATen/core/Tensor.h>

#include "training/augment/presets.h"

namespace topgan::training {

// The random numbers of one pass. See ops/augment_parameters.h for the shapes of the first two.
struct AugmentSamples {
  at::Tensor uniforms, normals;
  at::Tensor noise;  // Normal values in the shape of the images; needed only for the noise transform.
};

class Augmenter {
 public:
  // For square images of that resolution, type and device.
  Augmenter(const AugmentSpec& spec, int64_t resolution, const at::TensorOptions& options);

  // `strength` is a float64 scalar on the device. Images are grey or RGB.
  at::Tensor operator()(const at::Tensor& images, const at::Tensor& strength,
                        const AugmentSamples& random) const;

 private:
  at::Tensor filtered(const at::Tensor& images, const at::Tensor& gains) const;

  AugmentSpec spec_;
  at::Tensor band_matrices_;
};

// The four band-pass filters of the image-filter transform, [4, 43]. They sum to an impulse.
at::Tensor filter_bank();

}  // namespace topgan::training
