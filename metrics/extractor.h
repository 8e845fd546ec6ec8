// From pictures to rows of features, whatever the network.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "base/flags.h"
#include "metrics/detector.h"
#include "metrics/metric.h"

namespace topgan::metrics {

// --detector and --dinov2.
Flag detector_flag();
Flag dinov2_flag();

// Where the networks are, by those two flags and --cache-dir.
struct Sources {
  explicit Sources(const Flags& flags);

  DetectorSource detector;
  std::string dinov2;
};

struct Extractor {
  // Bytes [N, H, W, C] on the host to rows on the device. LPIPS takes what Detector::lpips does.
  std::function<at::Tensor(const at::Tensor&)> rows;
  std::string identity;  // Of all that decides the rows.
  std::string doubt;     // A warning, if the network looks like another than the metric is defined on.
};

// Downloads the network if need be. Throws UserError.
Extractor open_extractor(Features features, const Sources& sources, at::Device device,
                         const io::Progress& progress = {});

// The URL or name that it would download, if any.
std::optional<std::string> pending_download(Features features, const Sources& sources);

}  // namespace topgan::metrics
