#include "training/losses/adversarial.h"

#include "training/losses/vision_aided.h"

namespace topgan::training {

void GeneratorLoss::backward(const LossInputs& inputs) const {
  return drops_samples() ? backward_kept(inputs) : backward_all(inputs);
}

GeneratorLoss::Scores GeneratorLoss::score(const LossInputs& inputs, MicroBatch micro_batch,
                                           bool live) const {
  const at::AutoGradMode gradient(live);
  Scores scores;
  if (live && loss_.is_paired) {
    const at::NoGradGuard no_grad;
    const data::RealBatch reals = inputs.reals(micro_batch);
    scores.real = inputs.passes.score(micro_batch, Origin::kReal, reals.images, reals.labels);
  }
  const Generated fakes = inputs.generate(micro_batch, live);
  scores.fake = inputs.passes.score(micro_batch, Origin::kFake, fakes.images, fakes.labels);
  if (live && vision_aided_ && vision_aided_->is_due()) {
    const at::Tensor losses = vision_aided_generator_losses(vision_aided_->passes, micro_batch, fakes);
    inputs.statistics.record(Statistic::kGeneratorVisionLoss, losses);
    scores.vision_losses = losses * vision_aided_->weight.tensor();
  }
  if (live) inputs.record_fakes(scores.fake);
  return scores;
}

// The samples are independent then, so no process waits for another's logits.
void GeneratorLoss::backward_all(const LossInputs& inputs) const {
  inputs.for_each([&](const LossInputs& own, MicroBatch micro_batch) {
    const auto [fake, real, vision] = score(own, micro_batch, /*live=*/true);
    const at::Tensor losses = loss_.generator(fake, real);
    own.statistics.record(Statistic::kKeptScore, fake);
    own.statistics.record(Statistic::kGeneratorLoss, losses);
    own.backward((vision.defined() ? losses + vision : losses).sum() / own.batch, own.is_last(micro_batch));
  });
}

// Dropped samples are masked, not skipped: they still get gradient through the minibatch statistic.
void GeneratorLoss::backward_kept(const LossInputs& inputs) const {
  std::vector<Scores> by_first_sample(batch_);
  const auto logits_of = [&](const LossInputs& own, MicroBatch micro_batch, bool live) {
    return (by_first_sample[micro_batch.first] = score(own, micro_batch, live)).fake;
  };
  const auto mean_of_kept = [&](const LossInputs& own, MicroBatch micro_batch, const at::Tensor& logits) {
    const auto [fake, real, vision] = std::move(by_first_sample[micro_batch.first]);
    const at::Tensor kept = topk_mask(
        topk_priorities(selection_, logits.detach(), own.passes.random(), micro_batch.phase), k_.tensor());
    // The losses of other micro-batches have no gradient here, so their real logits can be anything.
    const int64_t after = batch_ - micro_batch.first - micro_batch.count;
    const at::Tensor losses = loss_.generator(
        logits, real.defined() ? at::constant_pad_nd(real, {micro_batch.first, after}) : real);
    const at::Tensor own_kept = rows_of(kept, micro_batch);
    own.statistics.record(Statistic::kKeptScore, fake, own_kept);
    own.statistics.record(Statistic::kDroppedScore, fake, own_kept.logical_not());
    own.statistics.record(Statistic::kGeneratorLoss, rows_of(losses, micro_batch), own_kept);
    const at::Tensor sum = (losses * kept).sum();
    return (vision.defined() ? sum + (vision * own_kept).sum() : sum) / k_.tensor();
  };
  inputs.backward_over_batch(logits_of, mean_of_kept);
}

// Twice the samples through D alone take about as much memory as G's step, which goes through both networks.
void DiscriminatorLoss::backward(const LossInputs& inputs) const {
  inputs.for_each([&](const LossInputs& own, MicroBatch micro_batch) {
    const auto [fake, real] = own.score_both(micro_batch);
    own.record_fakes(fake);
    own.record_reals(real);
    if (loss_.is_paired) own.statistics.record(Statistic::kPairSign, (real.detach() - fake.detach()).sign());
    at::Tensor losses = loss_.discriminator(fake, real);
    own.statistics.record(Statistic::kDiscriminatorLoss, losses);
    if (lecam_) {
      const at::Tensor penalties = lecam_->losses(fake, real);
      own.statistics.record(Statistic::kLecamLoss, penalties);
      losses = losses + penalties;
    }
    own.backward(losses.sum() / own.batch, own.is_last(micro_batch));
  });
}

}  // namespace topgan::training
