// Each of these runs a network as the other commands would, and returns what it saw. A fault is an exception.
#pragma once

#include "io/image.h"
#include "networks/checkpoint/model.h"
#include "networks/pretrained/detector.h"

namespace topgan::tools {

struct ModelCheck {
  std::string summary;
  io::Image pictures;  // Of seeds 0 and 1, side by side.
};

// Renders two seeds, and has the discriminator score them.
ModelCheck check_model(const networks::Model& model, int64_t resolution, at::Device device);

// Calls it in every way that the metrics and the projector do.
std::string check_detector(const networks::Detector& detector, networks::DetectorKind kind,
                           at::Device device);

}  // namespace topgan::tools
