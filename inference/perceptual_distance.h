// What the projector compares: images [N, C, R, R] in [−1, 1] become rows, whose squared distance says how
// unlike the images look.
#pragma once

#include <functional>

#include "networks/pretrained/detector.h"
#include "networks/pretrained/dinov2.h"

namespace topgan::inference {

using PerceptualFeatures = std::function<at::Tensor(const at::Tensor& images)>;

// LPIPS, at 256 pixels or fewer.
PerceptualFeatures vgg16_features(networks::Detector detector);

// The patch tokens of DINOv2's early layers, which keep positions and textures, and the pixels, which keep
// colours.
PerceptualFeatures dinov2_features(networks::Dinov2 model);

}  // namespace topgan::inference
