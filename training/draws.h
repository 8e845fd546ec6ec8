// Where the losses get their random numbers. Tests replace the source by recorded values.
#pragma once

#include "networks/parameters.h"
#include "ops/kernels.h"
#include "training/augment.h"
#include "training/label_table.h"
#include "training/phase.h"
#include "training/recipe.h"

namespace topgan::training {

struct Latents {
  at::Tensor z;        // [n, 2, z_dim] with style mixing, or else [n, 1, z_dim]
  at::Tensor cutoffs;  // [n]: the first row of ws that comes from the second latent
  at::Tensor labels;   // [n, label_dim], or undefined
};

enum class Origin : uint8_t { kFake, kReal };

// Asking twice within an iteration gives the same values.
class Draws {
 public:
  virtual ~Draws() = default;

  virtual void start_iteration(int64_t iteration) = 0;
  virtual Latents latents(Round round, int64_t num_ws) const = 0;
  virtual at::Tensor layer_noise(Round round, int64_t layer, const at::Tensor& constant) const = 0;
  virtual at::Tensor path_length_noise(Round round, at::IntArrayRef shape) const = 0;
  virtual AugmentDraws augmentation(Round round, Origin origin, at::IntArrayRef shape) const = 0;
};

// Each value is a function of the seed, iteration, phase, purpose and global sample index. So it doesn't
// matter which process asks, and there is no state to save.
class KeyedDraws final : public Draws {
 public:
  KeyedDraws(const Recipe& recipe, const networks::Compute& compute, const LabelTable& labels);

  void start_iteration(int64_t iteration) override { iteration_.fill_(iteration); }
  Latents latents(Round round, int64_t num_ws) const override;
  at::Tensor layer_noise(Round round, int64_t layer, const at::Tensor& constant) const override;
  at::Tensor path_length_noise(Round round, at::IntArrayRef shape) const override;
  AugmentDraws augmentation(Round round, Origin origin, at::IntArrayRef shape) const override;

 private:
  at::Tensor draw(ops::Distribution distribution, Round round, std::string_view purpose,
                  at::IntArrayRef shape) const;
  at::Tensor normal(Round round, std::string_view purpose, at::IntArrayRef shape) const;

  Recipe recipe_;
  at::ScalarType real_;
  LabelTable labels_;
  at::Tensor iteration_;
};

}  // namespace topgan::training
