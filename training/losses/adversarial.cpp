#include "training/losses/adversarial.h"

namespace topgan::training {
namespace {

class AdversarialTerm final : public LogitTerm {
 public:
  explicit AdversarialTerm(const AdversarialLoss& loss) : loss_(loss) {}

  at::Tensor losses(Origin origin, const at::Tensor& logits) const override {
    return origin == Origin::kFake ? loss_.discriminator_on_fakes(logits)
                                   : loss_.discriminator_on_reals(logits);
  }
  Statistic statistic() const override { return Statistic::kDiscriminatorLoss; }

 private:
  AdversarialLoss loss_;
};

}  // namespace

GeneratorLoss::GeneratorLoss(const AdversarialLoss& loss, TopkSelection selection, int64_t batch,
                             const int64_t& k, at::Device device)
    : loss_(loss),
      selection_(selection),
      batch_(batch),
      k_(k),
      k_on_device_(at::zeros({}, at::TensorOptions(device).dtype(at::kLong))) {}

void GeneratorLoss::backward(const LossInputs& inputs) const {
  return drops_samples() ? backward_kept(inputs) : backward_all(inputs);
}

at::Tensor GeneratorLoss::score_vision(const LossInputs& inputs, MicroBatch micro_batch,
                                       const Generated& fakes) const {
  if (!vision_losses_) return {};
  at::Tensor losses = vision_losses_(micro_batch, fakes);
  inputs.statistics.record(Statistic::kGeneratorVisionLoss, losses);
  return losses;
}

// The samples are independent then, so no process waits for another's logits.
void GeneratorLoss::backward_all(const LossInputs& inputs) const {
  for (const MicroBatch micro_batch : inputs.micro_batches) {
    const Generated fakes = inputs.passes.generate(micro_batch);
    const at::Tensor logits = inputs.score_fakes(micro_batch, fakes);
    const at::Tensor losses = loss_.generator(logits);
    inputs.statistics.record(Statistic::kKeptScore, logits);
    inputs.statistics.record(Statistic::kGeneratorLoss, losses);
    const at::Tensor vision = score_vision(inputs, micro_batch, fakes);
    inputs.backward((vision.defined() ? losses + vision : losses).sum() / inputs.batch,
                    inputs.is_last(micro_batch));
  }
}

// Dropped samples are masked, not skipped: they still get gradient through the minibatch statistic.
void GeneratorLoss::backward_kept(const LossInputs& inputs) const {
  const Passes& passes = inputs.passes;
  at::Tensor vision;  // Of the micro-batch that is live.
  const auto logits_of = [&](MicroBatch micro_batch, bool live) {
    const at::AutoGradMode gradient(live);
    const Generated fakes = passes.generate(micro_batch);
    if (live) vision = score_vision(inputs, micro_batch, fakes);
    return live ? inputs.score_fakes(micro_batch, fakes)
                : passes.score(micro_batch, Origin::kFake, fakes.images, fakes.labels);
  };
  const auto mean_of_kept = [&](const at::Tensor& logits, MicroBatch micro_batch) {
    const at::Tensor kept = topk_mask(
        topk_priorities(selection_, logits.detach(), passes.random(), micro_batch.phase), k_on_device_);
    const at::Tensor losses = loss_.generator(logits);
    const at::Tensor own_kept = rows_of(kept, micro_batch);
    inputs.statistics.record(Statistic::kKeptScore, rows_of(logits, micro_batch), own_kept);
    inputs.statistics.record(Statistic::kDroppedScore, rows_of(logits, micro_batch), own_kept.logical_not());
    inputs.statistics.record(Statistic::kGeneratorLoss, rows_of(losses, micro_batch), own_kept);
    const at::Tensor sum = (losses * kept).sum();
    return (vision.defined() ? sum + (vision * own_kept).sum() : sum) / k_on_device_;
  };
  inputs.backward_over_batch(logits_of, mean_of_kept);
}

DiscriminatorLoss::DiscriminatorLoss(const AdversarialLoss& loss) {
  add(std::make_unique<AdversarialTerm>(loss));
}

// Twice the samples through D alone take about as much memory as G's step, which goes through both networks.
void DiscriminatorLoss::backward(const LossInputs& inputs) const {
  for (const MicroBatch micro_batch : inputs.micro_batches) {
    const Generated fakes = inputs.passes.generate_without_gradient(micro_batch);
    const std::vector<at::Tensor> logits =
        inputs.passes.score_both(micro_batch, fakes, inputs.reals(micro_batch)).chunk(2);
    inputs.record_fakes(micro_batch, fakes, logits[0]);
    inputs.record_reals(logits[1]);
    at::Tensor total;
    for (const auto& term : terms_) {
      const at::Tensor losses =
          term->losses(Origin::kFake, logits[0]) + term->losses(Origin::kReal, logits[1]);
      inputs.statistics.record(term->statistic(), losses);
      total = total.defined() ? total + losses : losses;
    }
    inputs.backward(total.sum() / inputs.batch, inputs.is_last(micro_batch));
  }
}

void DiscriminatorLoss::end_iteration(const StatisticsAccumulator& statistics) {
  for (const auto& term : terms_) term->end_iteration(statistics);
}

}  // namespace topgan::training
