// The one place that knows which networks an Architecture stands for. It has a folder of its own because the
// architectures' folders include networks/, which so can't include them.
#pragma once

#include <memory>

#include "networks/discriminator.h"
#include "networks/generator.h"

namespace topgan::networks {

std::unique_ptr<Generator> make_generator(const Architecture& architecture, const Compute& compute,
                                          uint64_t seed = 0);

// The first `frozen_layers` layers, counted from the image, are not trained (Freeze-D).
std::unique_ptr<Discriminator> make_discriminator(const Architecture& architecture, const Compute& compute,
                                                  uint64_t seed = 0, int64_t frozen_layers = 0);

// The tensors that the generator would have, without taking their memory. Throws UserError, with the reason
// alone, for settings that make no network.
TensorShapes generator_shapes(const Architecture& architecture);

}  // namespace topgan::networks
