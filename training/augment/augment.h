// The augmentation pipeline of Karras et al. 2020. For fixed random numbers it is affine in the images.
#pragma once

#include <ATen/core/Tensor.h>

#include "base/image_spec.h"
#include "training/augment/presets.h"

namespace topgan::training {

// The random numbers of one pass. See ops/augment_parameters.h for the shapes of the first two.
struct AugmentSamples {
  at::Tensor uniforms, normals;
  at::Tensor noise;  // Normal values in the shape of the images; needed only for the noise transform.
};

class Augmenter {
 public:
  // For images of that size, type and device.
  Augmenter(const AugmentSpec& spec, ImageSize size, const at::TensorOptions& options);

  // `strength` is a float64 scalar on the device. Images are grey, RGB or RGBA.
  at::Tensor operator()(const at::Tensor& images, const at::Tensor& strength,
                        const AugmentSamples& random) const;

 private:
  at::Tensor filtered(const at::Tensor& images, const at::Tensor& gains) const;

  AugmentSpec spec_;
  at::Tensor vertical_bands_, horizontal_bands_;
};

// The four band-pass filters of the image-filter transform, [4, 43]. They sum to an impulse.
at::Tensor filter_bank();

}  // namespace topgan::training
