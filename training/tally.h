#pragma once

#include "training/phase.h"
#include "training/statistics.h"

namespace topgan::training {

// One process's sums over its samples in one iteration. They share a float64 buffer, so that a single
// all-reduce makes them global.
class Tally {
 public:
  Tally(at::Device device, int64_t w_dim);

  // Adds values of any shape; with a mask, only those where it is true.
  void record(Statistic statistic, const at::Tensor& values, const at::Tensor& mask = {}) const;
  void record_w(Phase phase, const at::Tensor& w) const;

  const at::Tensor& buffer() const { return buffer_; }
  const at::Tensor& statistics() const { return statistics_; }
  at::Tensor row(Statistic statistic) const { return statistics_[static_cast<int64_t>(statistic)]; }
  at::Tensor w_sum(Phase phase) const { return w_sums_[static_cast<int64_t>(phase)]; }

 private:
  at::Tensor buffer_, statistics_, w_sums_;
  at::Tensor exponents_;
};

}  // namespace topgan::training
