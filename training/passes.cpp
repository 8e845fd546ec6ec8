#include "training/passes.h"

#include <torch/csrc/autograd/autograd.h>

namespace topgan::training {

Passes::Passes(const Recipe& recipe, const networks::Generator& generator,
               const networks::Discriminator& discriminator, const Draws& draws)
    : generator_(generator), discriminator_(discriminator), draws_(draws), mbstd_group_(recipe.mbstd_group) {
  if (recipe.augment) {
    augmenter_.emplace(*recipe.augment, recipe.architecture.image.resolution, compute().options());
  }
}

Generated Passes::generate(Round round) const {
  const int64_t num_ws = generator_.num_ws();
  const auto [z, cutoffs, labels] = draws_.latents(round, num_ws);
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
    return draws_.layer_noise(round, layer, constant);
  };
  return {w[0].squeeze(1), ws, generator_.synthesize(ws, noise), labels};
}

at::Tensor Passes::score(Round round, Origin origin, const at::Tensor& images, const at::Tensor& labels,
                         const at::Tensor& augment_p) const {
  const at::Tensor seen =
      augmenter_ ? (*augmenter_)(images, augment_p, draws_.augmentation(round, origin, images.sizes()))
                 : images;
  return discriminator_.score(seen, labels, mbstd_group_);
}

at::Tensor Passes::path_gradients(Round round, const Generated& generated, bool differentiable) const {
  const at::Tensor& images = generated.images;
  const at::Tensor y = draws_.path_length_noise(round, images.sizes()) /
                       std::sqrt(static_cast<double>(images.size(2) * images.size(3)));
  return torch::autograd::grad({images}, {generated.ws}, {y}, {}, differentiable)[0];
}

}  // namespace topgan::training
