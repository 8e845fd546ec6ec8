// Perceptual path length (Karras et al. 2019): how much a picture changes, by LPIPS, over a tiny step on the
// way between two latents.
#pragma once

#include "metrics/extractor.h"
#include "metrics/picture_series.h"

namespace topgan::metrics {

// One for each path. The score is their trimmed mean.
at::Tensor path_lengths(ShardedWork& work, const Metric& metric, const networks::Generator& generator,
                        const LabelSource& labels, const Extractor& lpips);

// A generator's images as LPIPS takes them: perhaps cropped, averaged down as to 256 pixels, from 0 to 255.
at::Tensor lpips_input(const at::Tensor& images, const PathSpec& path);

}  // namespace topgan::metrics
