#include "training/tally.h"

namespace topgan::training {

Tally::Tally(at::Device device, int64_t w_dim) {
  const at::Tensor table = empty_statistics(device);
  buffer_ = at::zeros({table.numel() + std::ssize(kPhases) * w_dim}, table.options());
  statistics_ = buffer_.slice(0, 0, table.numel()).view(table.sizes());
  w_sums_ = buffer_.slice(0, table.numel()).view({-1, w_dim});
  exponents_ = at::arange(table.size(1), table.options());
}

void Tally::record(Statistic statistic, const at::Tensor& values, const at::Tensor& mask) const {
  const at::Tensor powers = values.detach().reshape({-1, 1}).pow(exponents_);
  row(statistic).add_((mask.defined() ? powers * mask.unsqueeze(1) : powers).sum(0));
}

void Tally::record_w(Phase phase, const at::Tensor& w) const {
  w_sum(phase).add_(w.detach().sum(0, false, at::kDouble));
}

}  // namespace topgan::training
