// The networks as the losses run them: on random draws, with style mixing and augmentation.
// No pass changes any state, so running one twice gives the same result.
#pragma once

#include "networks/discriminator.h"
#include "networks/generator.h"
#include "training/draws.h"

namespace topgan::training {

struct Generated {
  at::Tensor w;   // Of the first latent, before mixing.
  at::Tensor ws;  // After mixing.
  at::Tensor images, labels;
};

class Passes {
 public:
  Passes(const Recipe& recipe, const networks::Generator& generator,
         const networks::Discriminator& discriminator, const Draws& draws);

  Generated generate(Round round) const;

  // D's logits [n] for the augmented images.
  at::Tensor score(Round round, Origin origin, const at::Tensor& images, const at::Tensor& labels,
                   const at::Tensor& augment_p) const;

  // ∂⟨images, y⟩/∂ws for a random image y of unit expected norm per channel.
  at::Tensor path_gradients(Round round, const Generated& generated, bool differentiable) const;

  const networks::Compute& compute() const { return generator_.parameters().compute(); }

 private:
  const networks::Generator& generator_;
  const networks::Discriminator& discriminator_;
  const Draws& draws_;
  int64_t mbstd_group_;
  std::optional<Augmenter> augmenter_;
};

}  // namespace topgan::training
