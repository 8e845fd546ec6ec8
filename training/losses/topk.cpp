#include "training/losses/topk.h"

#include <cmath>
#include <limits>

namespace topgan::training {
namespace {

// Keeps a product such as 100 × 0.55, which comes out a hair above 55, from being rounded up.
int64_t share_of(int64_t batch, double fraction) {
  return std::max<int64_t>(1, std::llround(std::ceil(static_cast<double>(batch) * fraction - 1e-9)));
}

}  // namespace

int64_t topk_count(const TopkSpec& spec, int64_t batch, double epoch) {
  return share_of(batch, std::max(std::pow(spec.gamma, epoch), spec.min_fraction));
}

double topk_epoch_reaching(const TopkSpec& spec, int64_t batch, int64_t count) {
  if (count >= batch) return 0;
  if (spec.gamma >= 1 || count < share_of(batch, spec.min_fraction))
    return std::numeric_limits<double>::infinity();
  return std::log(static_cast<double>(count) / static_cast<double>(batch)) / std::log(spec.gamma);
}

at::Tensor topk_priorities(TopkSelection selection, const at::Tensor& logits, const RandomSource& random,
                           Phase phase) {
  if (selection == TopkSelection::kRandom) return random.uniform({phase, 0, logits.size(0)}, "top-k");
  return selection == TopkSelection::kTop ? logits : -logits;
}

// Counting who is ahead needs no sort, and a batch is small.
at::Tensor topk_mask(const at::Tensor& scores, const at::Tensor& k) {
  const at::Tensor own = scores.unsqueeze(1);
  const at::Tensor ahead = (scores > own) | (scores == own).tril_(-1);
  return ahead.sum(1) < k;
}

}  // namespace topgan::training
