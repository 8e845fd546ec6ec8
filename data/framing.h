// What size suits a set's pictures, and what a size does to them.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/image_spec.h"
#include "io/resize.h"

namespace topgan::data {

using Shapes = std::span<const io::ImageShape>;

// Whether a set of only such pictures is trained on at their own size.
bool is_prepared(const io::ImageShape& shape);

// The pictures' own size, if all have the same, and it is prepared or dataset_tool chose it. Otherwise a
// square.
ImageSize natural_size(Shapes shapes, bool is_packed);

// Halves a size that can be trained, while its longer side is above the limit and it has blocks to spare.
ImageSize halved_to(ImageSize size, int64_t largest_side);

// A line on what `fit` does to the pictures, or nothing if it leaves them all as they are.
std::optional<std::string> describe_fit(Shapes shapes, const io::Fit& fit);

// A line that names the size which would crop least, if that is clearly less than `current` does.
std::optional<std::string> suggest_size(Shapes shapes, ImageSize current);

}  // namespace topgan::data
