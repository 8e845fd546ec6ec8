#pragma once

#include <filesystem>

#include "inference/sampler.h"

namespace topgan::inference {

struct StyleMixing {
  NamedSequence rows, columns;
  std::vector<uint32_t> layers;  // The rows of ws that come from the column's sample.
};

// Writes ROW-COLUMN.png for each pair, NAME-NAME.png for each sample, and all of them in grid.png.
// Throws UserError for a layer that the model lacks, or too large a grid.
void write_style_mixes(const Sampler& sampler, const StyleMixing& mixing, const std::filesystem::path& folder,
                       const io::Progress& progress);

}  // namespace topgan::inference
