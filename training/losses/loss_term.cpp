#include "training/losses/loss_term.h"

namespace topgan::training {

data::RealBatch LossInputs::reals(MicroBatch micro_batch) const {
  const auto& [images, labels] = own_reals;
  const at::ScalarType real = passes.compute().real;
  micro_batch.first -= first_real;
  const at::Tensor values = rows_of(images, micro_batch).detach();
  return {
      images.is_floating_point() ? values.to(real) : at::add(at::scalar_tensor(-1, real), values, 1 / 127.5),
      labels.defined() ? rows_of(labels, micro_batch).to(real) : labels};
}

Generated LossInputs::generate(MicroBatch micro_batch, bool live) const {
  at::Tensor labels;
  if (has_labels_of_reals && own_reals.labels.defined())
    labels = own_reals.labels.narrow(0, micro_batch.first - first_real, micro_batch.count)
                 .to(passes.compute().real);
  return passes.generate(micro_batch, labels,
                         live && updates_buffers ? statistics.buffer_sums(micro_batch.phase) : at::Tensor());
}

Generated LossInputs::generate_without_gradient(MicroBatch micro_batch) const {
  const at::NoGradGuard no_grad;
  return generate(micro_batch);
}

std::pair<at::Tensor, at::Tensor> LossInputs::score_both(MicroBatch micro_batch) const {
  const std::vector<at::Tensor> logits =
      (passes.shares_fakes()
           ? passes.score_with_shared_fakes(micro_batch, reals(micro_batch))
           : passes.score_both(micro_batch, generate_without_gradient(micro_batch), reals(micro_batch)))
          .chunk(2);
  return {logits[0], logits[1]};
}

void LossInputs::record_reals(const at::Tensor& logits) const {
  statistics.record(Statistic::kRealScore, logits);
  statistics.record(Statistic::kRealSign, logits.detach().sign());
}

void LossInputs::record_fakes(const at::Tensor& logits) const {
  statistics.record(Statistic::kFakeScore, logits);
  statistics.record(Statistic::kFakeSign, logits.detach().sign());
}

// With one micro-batch, the values are exchanged between its forward and backward pass. With more, the
// micro-batches are first run just to look.
at::Tensor LossInputs::backward_over_batch(const PerSample& per_sample, const BatchLoss& loss) const {
  const bool single = micro_batches.size() == 1;
  at::Tensor all = at::zeros({batch}, passes.compute().options());
  std::vector<at::Tensor> live_values(batch);  // By first sample.
  for_each([&](const LossInputs& own, MicroBatch micro_batch) {
    const at::Tensor values = per_sample(own, micro_batch, single);
    rows_of(all, micro_batch).copy_(values.detach());
    if (single) live_values[micro_batch.first] = values;
  });
  all_reduce(all);
  for_each([&](const LossInputs& own, MicroBatch micro_batch) {
    const at::Tensor values =
        single ? std::move(live_values[micro_batch.first]) : per_sample(own, micro_batch, true);
    const at::Tensor spliced = at::cat(
        {all.slice(0, 0, micro_batch.first), values, all.slice(0, micro_batch.first + micro_batch.count)});
    own.backward(loss(own, micro_batch, spliced), is_last(micro_batch));
  });
  return all;
}

}  // namespace topgan::training
