// The tensors that the networks have, worked out without making any, so that a file's settings can be checked
// against its contents before they decide how much memory is taken.
#pragma once

#include "networks/architecture.h"

namespace topgan::networks::stylegan2 {

// They throw UserError, with the reason alone, for settings that make no network.
TensorShapes shapes_of(const ImageSpec& image, const GeneratorSpec& spec);
TensorShapes shapes_of(const ImageSpec& image, const DiscriminatorSpec& spec);

}  // namespace topgan::networks::stylegan2
