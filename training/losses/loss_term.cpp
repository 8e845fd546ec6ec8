#include "training/losses/loss_term.h"

namespace topgan::training {

data::RealBatch LossInputs::reals(MicroBatch micro_batch) const {
  const auto& [images, labels] = own_reals;
  const at::ScalarType real = passes.compute().real;
  micro_batch.first -= first_real;
  const at::Tensor values = rows_of(images, micro_batch).detach().to(real);
  return {images.is_floating_point() ? values : values.div_(127.5).sub_(1),
          labels.defined() ? rows_of(labels, micro_batch).to(real) : labels};
}

at::Tensor LossInputs::score_reals(MicroBatch micro_batch, const data::RealBatch& reals) const {
  at::Tensor logits = passes.score(micro_batch, Origin::kReal, reals.images, reals.labels);
  record_reals(logits);
  return logits;
}

at::Tensor LossInputs::score_fakes(MicroBatch micro_batch, const Generated& fakes) const {
  at::Tensor logits = passes.score(micro_batch, Origin::kFake, fakes.images, fakes.labels);
  record_fakes(micro_batch, fakes, logits);
  return logits;
}

void LossInputs::record_reals(const at::Tensor& logits) const {
  statistics.record(Statistic::kRealScore, logits);
  statistics.record(Statistic::kRealSign, logits.detach().sign());
}

void LossInputs::record_fakes(MicroBatch micro_batch, const Generated& fakes,
                              const at::Tensor& logits) const {
  statistics.record_w(micro_batch.phase, fakes.w);
  statistics.record(Statistic::kFakeScore, logits);
  statistics.record(Statistic::kFakeSign, logits.detach().sign());
}

// With one micro-batch, the values are exchanged between its forward and backward pass. With more, the
// micro-batches are first run just to look.
at::Tensor LossInputs::backward_over_batch(const PerSample& per_sample, const BatchLoss& loss) const {
  const bool single = micro_batches.size() == 1;
  at::Tensor all = at::zeros({batch}, passes.compute().options());
  at::Tensor values;
  for (const MicroBatch micro_batch : micro_batches) {
    values = per_sample(micro_batch, single);
    rows_of(all, micro_batch).copy_(values.detach());
  }
  all_reduce(all);
  for (const MicroBatch micro_batch : micro_batches) {
    if (!single) values = per_sample(micro_batch, true);
    const at::Tensor spliced = at::cat(
        {all.slice(0, 0, micro_batch.first), values, all.slice(0, micro_batch.first + micro_batch.count)});
    backward(loss(spliced, micro_batch), is_last(micro_batch));
  }
  return all;
}

}  // namespace topgan::training
