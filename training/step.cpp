#include "training/step.h"

#include <ATen/Parallel.h>

#include "ops/threads.h"
#include "training/losses/adversarial.h"
#include "training/losses/gradient_penalty.h"
#include "training/losses/path_length.h"
#include "training/losses/vision_aided.h"

namespace topgan::training {
namespace {

// Each thread takes whole groups through all passes, with statistics and gradients of its own. Those are then
// added in a fixed order.
void share_among_threads(const LossInputs& inputs, MicroBatch whole, int64_t group, int64_t threads,
                         Optimiser& optimiser, const LossInputs::Work& work) {
  std::vector<LossInputs> own(threads, inputs);
  std::vector<std::vector<Optimiser::Gradient>> gradients(threads);
  ops::run_side_by_side(threads, [&](int64_t thread) {
    own[thread].statistics = inputs.statistics.empty_like();
    own[thread].backward = [&, thread](const at::Tensor& loss, bool /*is_last*/) {
      gradients[thread].push_back(optimiser.gradient_of(loss));
    };
    const auto [first, count] = data::share_of(whole.count, group, thread, threads);
    work(own[thread], {whole.phase, whole.first + first, count});
  });
  std::vector<Optimiser::Gradient> all;
  for (int64_t thread = 0; thread < threads; ++thread) {
    inputs.statistics.buffer().add_(own[thread].statistics.buffer());
    std::ranges::move(gradients[thread], std::back_inserter(all));
  }
  optimiser.add(all);
}

// Like a lazy regulariser, it makes up for the iterations that it skips.
VisionTerm vision_term_of(const Passes& passes, const Hyperparameters& hparams, const LoopContext& context) {
  const int64_t interval = hparams.vision_interval;
  const auto weight = [&context, interval, kimg = hparams.vision_warmup_kimg] {
    return static_cast<double>(interval) * (kimg > 0 ? 1 - Decay{0, kimg}.at(context.images_seen) : 1);
  };
  return {passes, [&context, interval] { return context.iteration % interval == 0; },
          ScheduledScalar(weight, passes.compute().options())};
}

}  // namespace

// Each thread reads all the weights and writes a gradient of their size, which pays only beside enough
// features.
int64_t threads_with_shares(const networks::Generator& generator, int64_t samples, int64_t group) {
  if (!generator.compute().device.is_cpu() || !ops::fills_threads(samples / group)) return 1;
  const int64_t threads = at::get_num_threads();
  double features = 0;
  for (const networks::FeatureMap& map : generator.feature_maps()) features += map.values() * map.layers;
  const auto weights = static_cast<double>(generator.parameters().flat().numel());
  return 2 * features * static_cast<double>(samples) >= weights * static_cast<double>(threads) ? threads : 1;
}

void Step::backward(const data::RealBatch& reals, const StatisticsAccumulator& statistics,
                    const launch::Communicator& communicator, GraphCache& graphs) const {
  for (const Term& term : terms) {
    const auto [begin, count] =
        data::share_of(term.batch, term.group, communicator.rank(), communicator.size());
    const auto add_gradient = [&](const at::Tensor& scalar, bool is_last) {
      optimiser.backward(scalar, is_last && &term == &terms.back());
    };
    LossInputs inputs{.passes = passes,
                      .statistics = statistics,
                      .batch = term.batch,
                      .interval = interval,
                      .own_reals = reals,
                      .first_real = begin,
                      .has_labels_of_reals = term.has_labels_of_reals,
                      .updates_buffers = term.updates_buffers,
                      .backward = add_gradient,
                      .all_reduce = [&](const at::Tensor& tensor) { graphs.all_reduce(tensor); }};
    for (int64_t first = begin; first < begin + count; first += term.micro_batch_size)
      inputs.micro_batches.push_back(
          {term.phase, first, std::min(term.micro_batch_size, begin + count - first)});
    inputs.for_each = [&](const LossInputs::Work& work) {
      for (const MicroBatch micro_batch : inputs.micro_batches) {
        const int64_t threads = threads_with_shares(passes.generator(), micro_batch.count, term.group);
        threads > 1 ? share_among_threads(inputs, micro_batch, term.group, threads, optimiser, work)
                    : work(inputs, micro_batch);
      }
    };
    term.loss->start_iteration();
    const auto run_passes = [&] { term.loss->backward(inputs); };
    graphs.run({term.phase, term.loss->variant(), passes.blur().is_on()},
               [&] { &term == &terms.front() ? optimiser.replace_gradients(run_passes) : run_passes(); });
  }
}

std::vector<Step> make_steps(const Hyperparameters& hparams, const Passes& passes, Optimiser& g_optimiser,
                             Optimiser& d_optimiser, LoopContext& context,
                             std::optional<VisionAided> vision_aided) {
  std::vector<Step> steps;
  const auto add_term = [&](Phase phase, std::unique_ptr<LossTerm> loss) -> Term& {
    return steps.back().terms.emplace_back(Term{phase, std::move(loss), hparams.batch, hparams.batch_gpu,
                                                hparams.mbstd_group,
                                                hparams.loss.is_paired || hparams.shares_fakes});
  };
  const auto add_regulariser = [&](int64_t interval, Phase phase, std::unique_ptr<LossTerm> loss) -> Term& {
    if (const Step& main = steps.back(); interval > 1)
      steps.push_back({main.passes, main.optimiser, main.updates, interval});
    return add_term(phase, std::move(loss));
  };
  const at::TensorOptions real = passes.compute().options();
  const bool g_updates_buffers = passes.generator().traits().updates_buffers_in_own_steps;

  steps.push_back({passes, g_optimiser, context.generator_updates});
  ScheduledScalar k([&context] { return static_cast<double>(context.topk_k); }, real.dtype(at::kLong));
  std::optional<VisionTerm> vision_term;
  if (vision_aided) vision_term.emplace(vision_term_of(vision_aided->passes, hparams, context));
  add_term(Phase::kGmain, std::make_unique<GeneratorLoss>(hparams.loss, hparams.topk.selection, hparams.batch,
                                                          std::move(k), vision_term))
      .updates_buffers = g_updates_buffers || hparams.shares_fakes;
  if (hparams.pl_weight != 0) {
    Term& term = add_regulariser(hparams.g_reg_interval, Phase::kGreg,
                                 std::make_unique<PathLengthPenalty>(hparams.pl_weight, context.pl_mean));
    // It takes about twice the memory per sample.
    term.batch = std::max<int64_t>(1, hparams.batch / 2);
    term.micro_batch_size = (hparams.batch_gpu + 1) / 2;
    term.group = 1;
    term.has_labels_of_reals = false;
    term.updates_buffers = g_updates_buffers;
  }

  steps.push_back({passes, d_optimiser, context.discriminator_updates});
  std::optional<LecamPenalty> lecam;
  if (hparams.lecam_weight != 0) lecam.emplace(hparams.lecam_weight, context.lecam_sums);
  add_term(Phase::kDmain, std::make_unique<DiscriminatorLoss>(hparams.loss, lecam)).updates_buffers =
      !hparams.shares_fakes;
  if (hparams.r1_gamma != 0) {
    const auto weight = [&context, gamma = hparams.r1_gamma, decay = hparams.gamma_decay] {
      return gamma * decay.at(context.images_seen) / 2;
    };
    add_regulariser(hparams.d_reg_interval, Phase::kDreg,
                    std::make_unique<GradientPenalty>(ScheduledScalar(weight, real), hparams.has_r2));
  }

  if (vision_aided) {
    steps.push_back(
        {vision_aided->passes, vision_aided->optimiser, context.vision_updates, hparams.vision_interval});
    add_term(Phase::kDvision, std::make_unique<VisionAidedLoss>());
  }
  return steps;
}

}  // namespace topgan::training
