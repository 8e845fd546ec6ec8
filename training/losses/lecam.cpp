#include "training/losses/lecam.h"

namespace topgan::training {
namespace {

constexpr double kScoreDecay = 0.99;

}  // namespace

// The count decays along with the sum, so the mean has no bias towards 0 early on.
void LecamPenalty::end_iteration(const StatisticsAccumulator& statistics) {
  const at::Tensor latest =
      at::stack({statistics.row(Statistic::kFakeScore), statistics.row(Statistic::kRealScore)})
          .narrow(1, 0, 2);
  sums_.copy_(at::where(latest.isfinite().all(), latest.add(sums_, kScoreDecay), sums_));
}

// Before the first score there is no mean, and so no penalty.
at::Tensor LecamPenalty::losses(Origin origin, const at::Tensor& logits) const {
  const bool real = origin == Origin::kReal;
  const at::Tensor others = sums_[real ? 0 : 1];
  const at::Tensor mean = others[1] / others[0].clamp_min(1);
  return (real ? logits - mean : mean - logits).relu().square() * (others[0] > 0) * weight_;
}

}  // namespace topgan::training
