// What the losses and tools need of a discriminator, whatever its architecture.
#pragma once

#include "networks/parameters.h"

namespace topgan::networks {

class Discriminator {
 public:
  Discriminator() = default;
  Discriminator(const Discriminator&) = delete;
  Discriminator& operator=(const Discriminator&) = delete;
  virtual ~Discriminator() = default;

  // The part that is never trained, from images [N, C, H, W] to the inputs of score(). Most have none.
  virtual at::Tensor frozen_features(const at::Tensor& images) const { return images; }

  // Those inputs and labels [N, label_dim] (undefined if there are none) to logits [N], or to [N, patches] if
  // it judges each patch.
  // Each run of `mbstd_group` consecutive samples shares its minibatch statistic.
  virtual at::Tensor score(const at::Tensor& inputs, const at::Tensor& labels, int64_t mbstd_group) const = 0;

  virtual std::vector<FeatureMap> feature_maps() const = 0;
  virtual const Parameters& parameters() const = 0;
};

}  // namespace topgan::networks
