#include "training/losses.h"

#include <torch/csrc/autograd/autograd.h>

#include "training/lecam.h"
#include "training/topk.h"

namespace topgan::training {
namespace {

constexpr double kPathLengthDecay = 0.01;

at::Tensor part(const at::Tensor& batch, Round round) { return batch.narrow(0, round.first, round.count); }

at::Tensor updated_mean(const at::Tensor& mean, const at::Tensor& lengths) {
  return at::lerp(mean.to(lengths.scalar_type()), lengths.mean(), kPathLengthDecay);
}

}  // namespace

Losses::Losses(const Recipe& recipe, const Passes& passes, const Tally& tally,
               launch::Communicator& communicator)
    : recipe_(recipe),
      passes_(passes),
      tally_(tally),
      communicator_(communicator),
      k_(at::full({}, recipe_.batch, passes.compute().options().dtype(at::kLong))) {
  TORCH_CHECK(recipe_.batch_gpu > 0 && recipe_.batch % (recipe_.batch_gpu * communicator.size()) == 0,
              "a batch of ", recipe_.batch, " can't be cut into rounds of ", recipe_.batch_gpu, " on ",
              communicator.size(), " processes");
}

int64_t Losses::interval(Phase phase) const {
  if (phase == Phase::kGreg) return recipe_.pl_weight != 0 ? recipe_.g_reg_interval : 0;
  if (phase == Phase::kDreg) return recipe_.r1_gamma != 0 ? recipe_.d_reg_interval : 0;
  return 1;
}

int64_t Losses::batch(Phase phase) const {
  return phase == Phase::kGreg ? std::max<int64_t>(1, recipe_.batch / 2) : recipe_.batch;
}

void Losses::set_topk(int64_t k) {
  k_.fill_(k);
  drops_samples_ = k < recipe_.batch;
}

// Path length takes about twice the memory per sample, so its rounds are half as long. A process may have
// none.
std::vector<Round> Losses::rounds(Phase phase) const {
  const int64_t length = phase == Phase::kGreg ? (recipe_.batch_gpu + 1) / 2 : recipe_.batch_gpu;
  const int64_t end = batch(phase) * (communicator_.rank() + 1) / communicator_.size();
  std::vector<Round> own;
  for (int64_t first = batch(phase) * communicator_.rank() / communicator_.size(); first < end;
       first += length) {
    own.push_back({phase, first, std::min(length, end - first)});
  }
  return own;
}

// For a loss that couples the samples, and so needs all their values before any backward pass. With one
// round, the values are exchanged between its forward and backward pass. With more, the rounds are first run
// just to look. Returns the values of the whole batch.
at::Tensor Losses::backward_over_batch(Phase phase, const Measure& measure, const Objective& objective,
                                       Optimiser& optimiser) const {
  const std::vector<Round> own = rounds(phase);
  const bool single = own.size() == 1;
  at::Tensor all = at::zeros({batch(phase)}, passes_.compute().options());
  at::Tensor values;
  for (const Round& round : own) {
    values = measure(round, single);
    part(all, round).copy_(values.detach());
  }
  communicator_.sum(all);
  for (const Round& round : own) {
    if (!single) values = measure(round, true);
    const at::Tensor spliced =
        at::cat({all.slice(0, 0, round.first), values, all.slice(0, round.first + round.count)});
    optimiser.backward(objective(spliced, round), &round == &own.back());
  }
  return all;
}

at::Tensor Losses::fake_logits(Round round, bool live, const PhaseState& state) const {
  const at::AutoGradMode through_generator(live && trains_generator(round.phase));
  const Generated fakes = passes_.generate(round);
  const at::AutoGradMode through_discriminator(live);
  at::Tensor logits =
      passes_.score(round, Origin::kFake, fakes.images, fakes.labels, state.context.augment_p);
  if (live) {
    tally_.record_w(round.phase, fakes.w);
    tally_.record(Statistic::kFakeScore, logits);
    tally_.record(Statistic::kFakeSign, logits.detach().sign());
  }
  return logits;
}

RealBatch Losses::reals_of(Round round, const PhaseState& state) const {
  const auto& [images, labels] = state.reals;
  const at::ScalarType real = passes_.compute().real;
  round.first -= recipe_.batch / communicator_.size() * communicator_.rank();
  const at::Tensor values = part(images, round).detach().to(real);
  return {images.is_floating_point() ? values : values.div_(127.5).sub_(1),
          labels.defined() ? part(labels, round).to(real) : labels};
}

at::Tensor Losses::real_logits(Round round, const RealBatch& reals, const PhaseState& state) const {
  at::Tensor logits =
      passes_.score(round, Origin::kReal, reals.images, reals.labels, state.context.augment_p);
  tally_.record(Statistic::kRealScore, logits);
  tally_.record(Statistic::kRealSign, logits.detach().sign());
  return logits;
}

void Losses::generator_main(const PhaseState& state) const {
  const std::vector<Round> own = rounds(Phase::kGmain);
  for (const Round& round : own) {
    const at::Tensor logits = fake_logits(round, true, state);
    const at::Tensor losses = at::softplus(-logits);
    tally_.record(Statistic::kKeptScore, logits);
    tally_.record(Statistic::kGeneratorLoss, losses);
    state.optimiser.backward(losses.sum() / recipe_.batch, &round == &own.back());
  }
}

// Dropped samples are masked, not skipped: they still get gradient through the minibatch statistic.
void Losses::generator_top_k(const PhaseState& state) const {
  const auto logits_of = [&](Round round, bool live) { return fake_logits(round, live, state); };
  const auto mean_of_kept = [&](const at::Tensor& logits, Round round) {
    const at::Tensor kept = topk_mask(logits.detach(), k_);
    const at::Tensor losses = at::softplus(-logits);
    tally_.record(Statistic::kKeptScore, part(logits, round), part(kept, round));
    tally_.record(Statistic::kDroppedScore, part(logits, round), part(kept, round).logical_not());
    tally_.record(Statistic::kGeneratorLoss, part(losses, round), part(kept, round));
    return (losses * kept).sum() / k_;
  };
  backward_over_batch(Phase::kGmain, logits_of, mean_of_kept, state.optimiser);
}

void Losses::path_length(const PhaseState& state) const {
  const at::Tensor& pl_mean = state.context.pl_mean;
  const auto lengths_of = [&](Round round, bool live) {
    const Generated fakes = passes_.generate(round);
    if (live) tally_.record_w(round.phase, fakes.w);
    return passes_.path_gradients(round, fakes, live).square().sum(2).mean(1).sqrt();
  };
  const auto penalty = [&](const at::Tensor& lengths, Round round) {
    const at::Tensor penalties = (lengths - updated_mean(pl_mean, lengths)).square();
    tally_.record(Statistic::kPathLengthPenalty, part(penalties, round));
    tally_.record(Statistic::kGeneratorRegulariser, part(penalties, round) * recipe_.pl_weight);
    return penalties.mean() * (recipe_.pl_weight * static_cast<double>(recipe_.g_reg_interval));
  };
  pl_mean.copy_(
      updated_mean(pl_mean, backward_over_batch(Phase::kGreg, lengths_of, penalty, state.optimiser)));
}

// Fakes and reals take separate passes, which halves the memory.
void Losses::discriminator_main(const PhaseState& state) const {
  const std::vector<Round> own = rounds(Phase::kDmain);
  for (const Round& round : own) {
    const Verdict fakes = backward_verdict(Origin::kFake, fake_logits(round, true, state), false, state);
    const Verdict reals = backward_verdict(Origin::kReal, real_logits(round, reals_of(round, state), state),
                                           &round == &own.back(), state);
    tally_.record(Statistic::kDiscriminatorLoss, fakes.logistic + reals.logistic);
    if (fakes.lecam.defined()) tally_.record(Statistic::kLecamLoss, fakes.lecam + reals.lecam);
  }
}

Losses::Verdict Losses::backward_verdict(Origin origin, const at::Tensor& logits, bool last,
                                         const PhaseState& state) const {
  const at::Tensor logistic = at::softplus(origin == Origin::kFake ? logits : -logits);
  const at::Tensor lecam =
      recipe_.lecam_weight == 0
          ? at::Tensor()
          : lecam_penalties(origin, logits, state.context.lecam_sums) * recipe_.lecam_weight;
  state.optimiser.backward((lecam.defined() ? logistic + lecam : logistic).sum() / recipe_.batch, last);
  return {logistic, lecam};
}

void Losses::r1(const PhaseState& state) const {
  const std::vector<Round> own = rounds(Phase::kDreg);
  for (const Round& round : own) {
    const RealBatch reals = reals_of(round, state);
    const at::Tensor logits = real_logits(round, {reals.images.requires_grad_(), reals.labels}, state);
    const at::Tensor gradients = torch::autograd::grad({logits.sum()}, {reals.images}, {}, true, true)[0];
    const at::Tensor penalties = gradients.square().sum({1, 2, 3});
    const at::Tensor losses = penalties * (recipe_.r1_gamma / 2);
    tally_.record(Statistic::kR1Penalty, penalties);
    tally_.record(Statistic::kDiscriminatorRegulariser, losses);
    state.optimiser.backward(losses.sum() * recipe_.d_reg_interval / recipe_.batch, &round == &own.back());
  }
}

void Losses::backward(Phase phase, const PhaseState& state) const {
  switch (phase) {
    case Phase::kGmain:
      return drops_samples_ ? generator_top_k(state) : generator_main(state);
    case Phase::kGreg:
      return path_length(state);
    case Phase::kDmain:
      return discriminator_main(state);
    case Phase::kDreg:
      return r1(state);
  }
}

}  // namespace topgan::training
