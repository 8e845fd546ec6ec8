// LeCam regularisation (Tseng et al. 2021): D is penalised for scoring a real image above its running mean
// for fakes, and a fake below its running mean for reals. That bounds how sure it can become of a small set.
#pragma once

#include "training/losses/adversarial.h"

namespace topgan::training {

class LecamPenalty final : public LogitTerm {
 public:
  // `sums` is LoopContext::lecam_sums, which this keeps up to date.
  LecamPenalty(double weight, at::Tensor sums) : weight_(weight), sums_(std::move(sums)) {}

  at::Tensor losses(Origin origin, const at::Tensor& logits) const override;
  Statistic statistic() const override { return Statistic::kLecamLoss; }

  // An iteration with a non-finite score is left out.
  void end_iteration(const StatisticsAccumulator& statistics) override;

 private:
  double weight_;
  at::Tensor sums_;
};

}  // namespace topgan::training
