// The tensors that the Python networks have, worked out without making any, so that a file's settings can be
// checked against its contents before they decide how much memory is taken.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "networks/architecture.h"

namespace topgan::networks::pickled {

using Shapes = std::map<std::string, std::vector<int64_t>>;

// They throw UserError, with the reason alone, for settings that make no network.
Shapes shapes_of(const ImageSpec& image, const GeneratorSpec& spec);
Shapes shapes_of(const ImageSpec& image, const DiscriminatorSpec& spec);

}  // namespace topgan::networks::pickled
