#pragma once

#include <memory>

#include "networks/architecture.h"
#include "networks/parameters.h"

namespace topgan::networks {

class Discriminator {
 public:
  // The first `frozen_layers` convolutions, counted from the image, are not trained (Freeze-D).
  Discriminator(const Architecture& architecture, const Compute& compute, uint64_t seed = 0,
                int64_t frozen_layers = 0);
  Discriminator(Discriminator&&) noexcept;
  ~Discriminator();

  // Images [N, C, R, R] and labels [N, label_dim] (undefined if there are none) to logits [N].
  // Each run of `mbstd_group` consecutive samples shares its minibatch statistic.
  at::Tensor score(const at::Tensor& images, const at::Tensor& labels, int64_t mbstd_group) const;

  const Parameters& parameters() const { return parameters_; }

 private:
  struct Layers;

  Parameters parameters_;
  std::unique_ptr<const Layers> layers_;
};

}  // namespace topgan::networks
