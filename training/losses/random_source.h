// Where the losses get their random numbers. Tests replace the source by recorded values.
#pragma once

#include "data/batch.h"
#include "networks/parameters.h"
#include "ops/backend/random.h"
#include "training/augment/augment.h"
#include "training/losses/micro_batch.h"

namespace topgan::training {

struct Latents {
  at::Tensor z;        // [n, 2, z_dim] with style mixing, or else [n, 1, z_dim]
  at::Tensor cutoffs;  // [n]: the first row of ws that comes from the second latent
  at::Tensor labels;   // [n, label_dim], or undefined
};

enum class Origin : uint8_t { kFake, kReal };

// Asking twice within an iteration gives the same values.
class RandomSource {
 public:
  virtual ~RandomSource() = default;

  virtual void start_iteration(int64_t iteration) = 0;
  virtual Latents latents(MicroBatch micro_batch, int64_t num_ws) const = 0;
  virtual at::Tensor layer_noise(MicroBatch micro_batch, int64_t layer, const at::Tensor& constant) const = 0;
  virtual at::Tensor path_length_noise(MicroBatch micro_batch, at::IntArrayRef shape) const = 0;
  virtual AugmentSamples augmentation(MicroBatch micro_batch, Origin origin, at::IntArrayRef shape) const = 0;

  // One value in [0, 1) per sample. Each `purpose` has values of its own.
  virtual at::Tensor uniform(MicroBatch micro_batch, std::string_view purpose) const = 0;
};

struct RandomSpec {
  uint64_t seed = 0;
  int64_t z_dim = 0;
  double style_mixing_prob = 0;
  bool has_augment_noise = false;
};

// Each value is a function of the seed, iteration, phase, purpose and global sample index. So it doesn't
// matter which process asks, and there is no state to save.
class KeyedRandomSource final : public RandomSource {
 public:
  KeyedRandomSource(const RandomSpec& spec, const networks::Compute& compute, const data::LabelTable& labels);

  void start_iteration(int64_t iteration) override { iteration_.fill_(iteration); }
  Latents latents(MicroBatch micro_batch, int64_t num_ws) const override;
  at::Tensor layer_noise(MicroBatch micro_batch, int64_t layer, const at::Tensor& constant) const override;
  at::Tensor path_length_noise(MicroBatch micro_batch, at::IntArrayRef shape) const override;
  AugmentSamples augmentation(MicroBatch micro_batch, Origin origin, at::IntArrayRef shape) const override;
  at::Tensor uniform(MicroBatch micro_batch, std::string_view purpose) const override;

 private:
  at::Tensor draw(ops::Distribution distribution, MicroBatch micro_batch, std::string_view purpose,
                  at::IntArrayRef shape) const;
  at::Tensor normal(MicroBatch micro_batch, std::string_view purpose, at::IntArrayRef shape) const;

  RandomSpec spec_;
  at::ScalarType real_;
  data::LabelTable labels_;
  at::Tensor iteration_;
};

}  // namespace topgan::training
