#include "training/losses/passes.h"

namespace topgan::training {
namespace {

at::Tensor joined(const at::Tensor& fake_labels, const at::Tensor& real_labels) {
  return fake_labels.defined() ? at::cat({fake_labels, real_labels}) : at::Tensor();
}

}  // namespace

Passes::Passes(const networks::Generator& generator, const networks::Discriminator& discriminator,
               const RandomSource& random, const ScoringSpec& spec)
    : generator_(generator),
      discriminator_(discriminator),
      random_(random),
      spec_(spec),
      blur_(generator.image().size, compute().options()) {
  if (spec.augment) augmenter_.emplace(*spec.augment, generator.image().size, compute().options());
}

Generated Passes::generate(MicroBatch micro_batch, const at::Tensor& given_labels,
                           const at::Tensor& buffer_sums) const {
  const int64_t num_ws = generator_.num_ws();
  const auto [z, cutoffs, random_labels] = random_.latents(micro_batch, num_ws);
  const at::Tensor& labels = given_labels.defined() ? given_labels : random_labels;
  // Both latents go through the mapping as one batch.
  const at::Tensor repeated_labels =
      labels.defined() ? labels.unsqueeze(1).expand({-1, z.size(1), -1}).flatten(0, 1) : labels;
  const std::vector<at::Tensor> w =
      generator_.map(z.flatten(0, 1), repeated_labels).unflatten(0, {-1, z.size(1)}).split(1, 1);
  const at::Tensor ws =
      w.size() == 1 ? w[0].expand({-1, num_ws, -1})
                    : at::where((at::arange(num_ws, cutoffs.options()) < cutoffs.unsqueeze(1)).unsqueeze(2),
                                w[0], w[1]);
  const auto noise = [&](int64_t layer, const at::Tensor& constant) {
    return random_.layer_noise(micro_batch, layer, constant);
  };
  const at::Tensor images = buffer_sums.defined()
                                ? generator_.synthesize_and_sum(w[0].squeeze(1), ws, noise, buffer_sums)
                                : generator_.synthesize(ws, {noise});
  return {ws, images, labels};
}

at::Tensor Passes::score(MicroBatch micro_batch, Origin origin, const at::Tensor& images,
                         const at::Tensor& labels) const {
  const at::Tensor inputs = discriminator_.frozen_features(augmented(micro_batch, origin, images));
  if (shares_fakes() && micro_batch.phase == Phase::kGmain && origin == Origin::kFake)
    spec_.shared_fakes->keep(micro_batch, inputs);
  return discriminator_.score(inputs, labels, spec_.mbstd_group);
}

at::Tensor Passes::score_both(MicroBatch micro_batch, const Generated& fakes,
                              const data::RealBatch& reals) const {
  const at::Tensor images = at::cat({augmented(micro_batch, Origin::kFake, fakes.images),
                                     augmented(micro_batch, Origin::kReal, reals.images)});
  return discriminator_.score(discriminator_.frozen_features(images), joined(fakes.labels, reals.labels),
                              spec_.mbstd_group);
}

at::Tensor Passes::score_with_shared_fakes(MicroBatch micro_batch, const data::RealBatch& reals) const {
  const at::Tensor of_reals =
      discriminator_.frozen_features(augmented(micro_batch, Origin::kReal, reals.images));
  return discriminator_.score(at::cat({spec_.shared_fakes->of(micro_batch), of_reals}),
                              joined(reals.labels, reals.labels), spec_.mbstd_group);
}

at::Tensor Passes::augmented(MicroBatch micro_batch, Origin origin, const at::Tensor& images) const {
  if (!augmenter_) return blur_(images);
  return (*augmenter_)(blur_(images), spec_.augment_p,
                       random_.augmentation(micro_batch, origin, images.sizes()));
}

}  // namespace topgan::training
