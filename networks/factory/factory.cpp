#include "networks/factory/factory.h"

#include "networks/stylegan2/discriminator.h"
#include "networks/stylegan2/generator.h"
#include "networks/stylegan2/shapes.h"

namespace topgan::networks {

std::unique_ptr<Generator> make_generator(const Architecture& architecture, const Compute& compute,
                                          uint64_t seed) {
  return std::make_unique<stylegan2::Generator>(architecture, compute, seed);
}

std::unique_ptr<Discriminator> make_discriminator(const Architecture& architecture, const Compute& compute,
                                                  uint64_t seed, int64_t frozen_layers) {
  return std::make_unique<stylegan2::Discriminator>(architecture, compute, seed, frozen_layers);
}

TensorShapes generator_shapes(const Architecture& architecture) {
  return stylegan2::shapes_of(architecture.image, architecture.generator);
}

}  // namespace topgan::networks
