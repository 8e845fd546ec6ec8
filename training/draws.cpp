#include "training/draws.h"

#include "base/random.h"
#include "ops/augment_parameters.h"
#include "ops/random.h"

namespace topgan::training {

using ops::Distribution;

KeyedDraws::KeyedDraws(const Recipe& recipe, const networks::Compute& compute, const LabelTable& labels)
    : recipe_(recipe),
      real_(compute.real),
      labels_{labels.values.defined() ? labels.values.to(compute.device) : at::Tensor(), labels.label_dim},
      iteration_(at::zeros({}, compute.options().dtype(at::kLong))) {}

at::Tensor KeyedDraws::draw(Distribution distribution, Round round, std::string_view purpose,
                            at::IntArrayRef shape) const {
  const uint64_t key = random_key(random_key(recipe_.seed, name_of(round.phase)), purpose);
  return ops::keyed_random(distribution, key, iteration_, round.first, shape);
}

at::Tensor KeyedDraws::normal(Round round, std::string_view purpose, at::IntArrayRef shape) const {
  return draw(Distribution::kNormal, round, purpose, shape).to(real_);
}

Latents KeyedDraws::latents(Round round, int64_t num_ws) const {
  const auto uniform = [&](std::string_view purpose) {
    return draw(Distribution::kUniform, round, purpose, {round.count});
  };
  const auto below = [&](int64_t limit, std::string_view purpose) {
    return (uniform(purpose).to(at::kDouble) * limit).to(at::kLong);
  };
  const bool mixing = recipe_.style_mixing_prob > 0;
  Latents latents{normal(round, "z", {round.count, mixing ? 2 : 1, recipe_.architecture.generator.z_dim})};
  if (mixing) {
    latents.cutoffs =
        (below(num_ws - 1, "cutoff") + 1).masked_fill_(uniform("mix") >= recipe_.style_mixing_prob, num_ws);
  }
  if (labels_.values.defined())
    latents.labels = labels_.lookup(below(labels_.values.size(0), "label"), real_);
  return latents;
}

at::Tensor KeyedDraws::layer_noise(Round round, int64_t layer, const at::Tensor& constant) const {
  return normal(round, "noise " + std::to_string(layer),
                {round.count, 1, constant.size(0), constant.size(1)});
}

at::Tensor KeyedDraws::path_length_noise(Round round, at::IntArrayRef shape) const {
  return normal(round, "path length", shape);
}

AugmentDraws KeyedDraws::augmentation(Round round, Origin origin, at::IntArrayRef shape) const {
  const std::string images = origin == Origin::kReal ? "real " : "fake ";
  const bool noisy = recipe_.augment && recipe_.augment->noise > 0;
  return {draw(Distribution::kUniform, round, images + "uniforms",
               {round.count, ops::kTransforms, ops::kUniformsPerTransform}),
          draw(Distribution::kNormal, round, images + "normals",
               {round.count, ops::kTransforms, ops::kNormalsPerTransform}),
          noisy ? normal(round, images + "noise", shape) : at::Tensor()};
}

}  // namespace topgan::training
