// Each of these runs a network as the other commands would, and returns what it saw. A fault is an exception.
#pragma once

#include "io/image.h"
#include "metrics/detector.h"
#include "networks/weights/model.h"

namespace topgan::tools {

struct ModelCheck {
  std::string summary;
  io::Image pictures;  // Of seeds 0 and 1, side by side.
};

// Paints two seeds, and has the discriminator score them.
ModelCheck check_model(const networks::Model& model, int64_t resolution, at::Device device);

// Calls it in every way that the metrics and the projector do.
std::string check_detector(const metrics::Detector& detector, metrics::DetectorKind kind, at::Device device);

}  // namespace topgan::tools
