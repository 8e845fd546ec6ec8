// A discriminator of small heads on the patch tokens of a frozen DINOv2 (Kumari et al. 2022; Sauer et al.
// 2023).
#pragma once

#include <memory>

#include "base/image_spec.h"
#include "networks/discriminator.h"
#include "networks/pretrained/dinov2.h"

namespace topgan::networks {

// How many patches it sees along each side. The published DINOv2 models have the default patch.
int64_t vision_aided_patches(ImageSize size, int64_t patch_side = 14);

// Its parameters are the heads' alone. It gives a logit for each head and patch, and has no second
// derivative. The backbone lies on the device of `compute`.
std::unique_ptr<Discriminator> make_vision_aided_discriminator(std::shared_ptr<const Dinov2> backbone,
                                                               const ImageSpec& image, const Compute& compute,
                                                               uint64_t seed);

}  // namespace topgan::networks
