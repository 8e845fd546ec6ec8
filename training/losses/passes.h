// The networks as the losses run them: on random latents, with style mixing and augmentation.
// No pass changes the networks, so running one twice gives the same result.
#pragma once

#include "networks/discriminator.h"
#include "networks/generator.h"
#include "training/losses/blur.h"
#include "training/losses/random_source.h"
#include "training/losses/shared_fakes.h"

namespace topgan::training {

struct Generated {
  at::Tensor ws;  // After style mixing.
  at::Tensor images, labels;
};

// What lies between the images and the discriminator's logits, besides its weights.
struct ScoringSpec {
  int64_t mbstd_group = 1;
  std::optional<AugmentSpec> augment;
  at::Tensor augment_p;                       // Read at each pass.
  std::shared_ptr<SharedFakes> shared_fakes;  // If there are any, G's main step leaves its fakes here.
};

class Passes {
 public:
  Passes(const networks::Generator& generator, const networks::Discriminator& discriminator,
         const RandomSource& random, const ScoringSpec& spec);

  // `given_labels` take the place of random ones. `buffer_sums` are those of Generator::synthesize_and_sum.
  Generated generate(MicroBatch micro_batch, const at::Tensor& given_labels = {},
                     const at::Tensor& buffer_sums = {}) const;

  // D's logits [n] for the augmented images.
  at::Tensor score(MicroBatch micro_batch, Origin origin, const at::Tensor& images,
                   const at::Tensor& labels) const;

  // The same for fakes and reals as one batch, [2n].
  at::Tensor score_both(MicroBatch micro_batch, const Generated& fakes, const data::RealBatch& reals) const;

  // The same with the fakes that G's main step has left, which have the labels of the reals.
  at::Tensor score_with_shared_fakes(MicroBatch micro_batch, const data::RealBatch& reals) const;
  bool shares_fakes() const { return spec_.shared_fakes != nullptr; }

  // It comes before the augmentation.
  Blur& blur() { return blur_; }
  const Blur& blur() const { return blur_; }

  const networks::Generator& generator() const { return generator_; }
  const networks::Compute& compute() const { return generator_.compute(); }
  const RandomSource& random() const { return random_; }

 private:
  at::Tensor augmented(MicroBatch micro_batch, Origin origin, const at::Tensor& images) const;

  const networks::Generator& generator_;
  const networks::Discriminator& discriminator_;
  const RandomSource& random_;
  ScoringSpec spec_;
  Blur blur_;
  std::optional<Augmenter> augmenter_;
};

}  // namespace topgan::training
