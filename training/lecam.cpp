#include "training/lecam.h"

namespace topgan::training {
namespace {

constexpr double kScoreDecay = 0.99;

}  // namespace

// The count decays along with the sum, so the mean has no bias towards 0 early on.
void update_lecam_sums(const at::Tensor& sums, const Tally& tally) {
  const at::Tensor latest =
      at::stack({tally.row(Statistic::kFakeScore), tally.row(Statistic::kRealScore)}).narrow(1, 0, 2);
  sums.copy_(at::where(latest.isfinite().all(), latest.add(sums, kScoreDecay), sums));
}

// Before the first score there is no mean, and so no penalty.
at::Tensor lecam_penalties(Origin origin, const at::Tensor& logits, const at::Tensor& sums) {
  const bool real = origin == Origin::kReal;
  const at::Tensor others = sums[real ? 0 : 1];
  const at::Tensor mean = others[1] / others[0].clamp_min(1);
  return (real ? logits - mean : mean - logits).relu().square() * (others[0] > 0);
}

}  // namespace topgan::training
