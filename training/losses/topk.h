// Top-k training (Sinha et al. 2020): G learns only from the k samples of a batch that D scores highest.
#pragma once

#include <ATen/core/Tensor.h>

#include "training/losses/random_source.h"

namespace topgan::training {

// The last two are the paper's controls.
enum class TopkSelection : uint8_t { kTop, kBottom, kRandom };

struct TopkSpec {
  double gamma = 1;  // The kept share of the batch decays by this factor per epoch; 1 keeps all.
  double min_fraction = 0.5;
  TopkSelection selection = TopkSelection::kTop;
};

// k = ⌈batch · max(γ^epoch, min_fraction)⌉.
int64_t topk_count(const TopkSpec& spec, int64_t batch, double epoch);

// The epoch from which k is at most `count`; infinite if it never gets there.
double topk_epoch_reaching(const TopkSpec& spec, int64_t batch, int64_t count);

// What the samples of the global batch are ranked by, given their logits [B]. The same in every process.
at::Tensor topk_priorities(TopkSelection selection, const at::Tensor& logits, const RandomSource& random,
                           Phase phase);

// True for the k highest of the scores [B]. Of equal scores, the earlier is kept.
// k is a scalar on the device, so that a recorded CUDA graph follows it.
at::Tensor topk_mask(const at::Tensor& scores, const at::Tensor& k);

}  // namespace topgan::training
