// A discriminator of small heads on the patch tokens of a frozen DINOv2 (Kumari et al. 2022; Sauer et al.
// 2023).
#pragma once

#include <memory>

#include "base/image_spec.h"
#include "networks/discriminator.h"
#include "networks/pretrained/dinov2.h"

namespace topgan::networks {

// Its parameters are the heads' alone. It gives a logit for each head and patch, and has no second
// derivative. The backbone lies on the device of `compute`.
std::unique_ptr<Discriminator> make_vision_aided_discriminator(std::shared_ptr<const Dinov2> backbone,
                                                               const ImageSpec& image, const Compute& compute,
                                                               uint64_t seed);

}  // namespace topgan::networks
