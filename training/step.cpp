#include "training/step.h"

#include "data/share.h"
#include "training/losses/adversarial.h"
#include "training/losses/lecam.h"
#include "training/losses/path_length.h"
#include "training/losses/r1.h"
#include "training/losses/vision_aided.h"

namespace topgan::training {

void Step::backward(const data::RealBatch& reals, const StatisticsAccumulator& statistics,
                    const launch::Communicator& communicator, GraphCache& graphs) const {
  const auto [begin, count] = data::share_of(batch, group, communicator.rank(), communicator.size());
  const int64_t end = begin + count;
  LossInputs inputs{
      .passes = passes,
      .statistics = statistics,
      .batch = batch,
      .interval = interval,
      .own_reals = reals,
      .first_real = begin,
      .backward = [&](const at::Tensor& scalar, bool is_last) { optimiser.backward(scalar, is_last); },
      .all_reduce = [&](const at::Tensor& tensor) { graphs.all_reduce(tensor); }};
  for (int64_t first = begin; first < end; first += micro_batch_size)
    inputs.micro_batches.push_back({phase, first, std::min(micro_batch_size, end - first)});
  graphs.run({phase, loss->variant()}, [&] { loss->backward(inputs); });
}

std::vector<Step> make_steps(const Hyperparameters& hparams, const Passes& passes, Optimiser& g_optimiser,
                             Optimiser& d_optimiser, LoopContext& context,
                             std::optional<VisionAided> vision_aided) {
  std::vector<Step> steps;
  const auto train_g = [&](Phase phase, std::unique_ptr<LossTerm> loss) -> Step& {
    return steps.emplace_back(Step{phase, std::move(loss), passes, g_optimiser, context.generator_updates,
                                   hparams.batch, hparams.batch_gpu, hparams.mbstd_group});
  };
  const auto train_d = [&](Phase phase, std::unique_ptr<LossTerm> loss) -> Step& {
    return steps.emplace_back(Step{phase, std::move(loss), passes, d_optimiser, context.discriminator_updates,
                                   hparams.batch, hparams.batch_gpu, hparams.mbstd_group});
  };

  auto g_loss = std::make_unique<GeneratorLoss>(hparams.loss, hparams.topk.selection, hparams.batch,
                                                context.topk_k, passes.compute().device);
  if (vision_aided)
    g_loss->add_vision_losses(
        std::bind_front(vision_aided_generator_losses, std::cref(vision_aided->passes)));
  train_g(Phase::kGmain, std::move(g_loss));
  if (hparams.pl_weight != 0) {
    Step& step =
        train_g(Phase::kGreg, std::make_unique<PathLengthPenalty>(hparams.pl_weight, context.pl_mean));
    step.interval = hparams.g_reg_interval;
    // It takes about twice the memory per sample.
    step.batch = std::max<int64_t>(1, hparams.batch / 2);
    step.micro_batch_size = (hparams.batch_gpu + 1) / 2;
    step.group = 1;
  }

  auto d_loss = std::make_unique<DiscriminatorLoss>(hparams.loss);
  if (hparams.lecam_weight != 0)
    d_loss->add(std::make_unique<LecamPenalty>(hparams.lecam_weight, context.lecam_sums));
  train_d(Phase::kDmain, std::move(d_loss));
  if (hparams.r1_gamma != 0) {
    Step& step = train_d(Phase::kDreg, std::make_unique<R1Penalty>(hparams.r1_gamma));
    step.interval = hparams.d_reg_interval;
    step.updates_w_avg = false;
  }
  if (vision_aided) {
    steps.push_back({.phase = Phase::kDvision,
                     .loss = std::make_unique<VisionAidedLoss>(),
                     .passes = vision_aided->passes,
                     .optimiser = vision_aided->optimiser,
                     .updates = context.vision_updates,
                     .batch = hparams.batch,
                     .micro_batch_size = hparams.batch_gpu,
                     .group = hparams.mbstd_group,
                     .updates_w_avg = false});
  }
  return steps;
}

}  // namespace topgan::training
