#include "training/losses/random_source.h"

#include "base/random.h"
#include "ops/augment_parameters.h"
#include "ops/random.h"

namespace topgan::training {

using ops::Distribution;

KeyedRandomSource::KeyedRandomSource(const RandomSpec& spec, const networks::Compute& compute,
                                     const data::LabelTable& labels)
    : spec_(spec),
      real_(compute.real),
      labels_{labels.values.defined() ? labels.values.to(compute.device) : at::Tensor(), labels.label_dim},
      iteration_(at::zeros({}, compute.options().dtype(at::kLong))) {}

at::Tensor KeyedRandomSource::draw(Distribution distribution, MicroBatch micro_batch,
                                   std::string_view purpose, at::IntArrayRef shape) const {
  const uint64_t key = random_key(random_key(spec_.seed, name_of(micro_batch.phase)), purpose);
  return ops::keyed_random(distribution, key, iteration_, micro_batch.first, shape);
}

at::Tensor KeyedRandomSource::normal(MicroBatch micro_batch, std::string_view purpose,
                                     at::IntArrayRef shape) const {
  return draw(Distribution::kNormal, micro_batch, purpose, shape).to(real_);
}

at::Tensor KeyedRandomSource::uniform(MicroBatch micro_batch, std::string_view purpose) const {
  return draw(Distribution::kUniform, micro_batch, purpose, {micro_batch.count});
}

Latents KeyedRandomSource::latents(MicroBatch micro_batch, int64_t num_ws) const {
  const auto below = [&](int64_t limit, std::string_view purpose) {
    return (uniform(micro_batch, purpose).to(at::kDouble) * limit).to(at::kLong);
  };
  const bool mixing = spec_.style_mixing_prob > 0;
  Latents latents{normal(micro_batch, "z", {micro_batch.count, mixing ? 2 : 1, spec_.z_dim})};
  if (mixing) {
    latents.cutoffs = (below(num_ws - 1, "cutoff") + 1)
                          .masked_fill_(uniform(micro_batch, "mix") >= spec_.style_mixing_prob, num_ws);
  }
  if (labels_.values.defined())
    latents.labels = labels_.lookup(below(labels_.values.size(0), "label"), real_);
  return latents;
}

at::Tensor KeyedRandomSource::layer_noise(MicroBatch micro_batch, int64_t layer,
                                          const at::Tensor& constant) const {
  return normal(micro_batch, "noise " + std::to_string(layer),
                {micro_batch.count, 1, constant.size(0), constant.size(1)});
}

at::Tensor KeyedRandomSource::path_length_noise(MicroBatch micro_batch, at::IntArrayRef shape) const {
  return normal(micro_batch, "path length", shape);
}

AugmentSamples KeyedRandomSource::augmentation(MicroBatch micro_batch, Origin origin,
                                               at::IntArrayRef shape) const {
  const std::string images = origin == Origin::kReal ? "real " : "fake ";
  return {draw(Distribution::kUniform, micro_batch, images + "uniforms",
               {micro_batch.count, ops::kTransforms, ops::kUniformsPerTransform}),
          draw(Distribution::kNormal, micro_batch, images + "normals",
               {micro_batch.count, ops::kTransforms, ops::kNormalsPerTransform}),
          spec_.has_augment_noise ? normal(micro_batch, images + "noise", shape) : at::Tensor()};
}

}  // namespace topgan::training
