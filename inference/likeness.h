// What the projector compares: images [N, C, R, R] in [−1, 1] become rows, whose squared distance says how
// unlike the images look.
#pragma once

#include <functional>

#include "metrics/detector.h"
#include "metrics/dinov2.h"

namespace topgan::inference {

using Features = std::function<at::Tensor(const at::Tensor& images)>;

// LPIPS, at 256 pixels or fewer.
Features vgg16_features(metrics::Detector detector);

// The patch tokens of DINOv2's early layers, which keep positions and textures, and the pixels, which keep
// colours.
Features dinov2_features(metrics::Dinov2 model);

}  // namespace topgan::inference
