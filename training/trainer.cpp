#include "training/trainer.h"

#include <c10/core/AutogradState.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <bit>

#include "training/lecam.h"
#include "training/losses.h"
#include "training/replayer.h"
#include "training/stopwatch.h"
#include "training/topk.h"

namespace topgan::training {
namespace {

// A GPU's own autograd thread numbers the nodes that it creates apart from this one, and those numbers decide
// the order of sums. They would differ in a resumed process.
auto keep_backward_on_this_thread() {
  c10::AutogradState& autograd = c10::AutogradState::get_tls_state();
  const c10::AutogradState before = autograd;
  autograd.set_multithreading_enabled(false);
  return c10::make_scope_exit([&autograd, before] { autograd = before; });
}

}  // namespace

struct Trainer::Parts {
  Parts(const Recipe& given, const networks::Compute& compute, launch::Communicator& processes,
        std::unique_ptr<Draws> source, int64_t bucket_bytes)
      : recipe(given),
        communicator(processes),
        draws(std::move(source)),
        generator(recipe.architecture, compute, recipe.seed),
        averaged(recipe.architecture, compute, recipe.seed),
        discriminator(recipe.architecture, compute, recipe.seed, recipe.frozen_d_layers),
        g_optimiser(generator.parameters(), recipe.learning_rate, recipe.g_reg_interval, communicator,
                    bucket_bytes),
        d_optimiser(discriminator.parameters(), recipe.learning_rate, recipe.d_reg_interval, communicator,
                    bucket_bytes),
        tally(compute.device, recipe.architecture.generator.w_dim),
        passes(recipe, generator, discriminator, *draws),
        replayer(communicator),
        losses(recipe, passes, tally, replayer) {
    // Losses are means over the global batch. With many rounds, their gradients would underflow float16
    // sooner than the means over a round that the networks were designed for.
    if (compute.half != at::kHalf) return;
    const auto scale =
        static_cast<double>(std::bit_floor(static_cast<uint64_t>(recipe.batch / recipe.batch_gpu)));
    g_optimiser.scale_losses(scale);
    d_optimiser.scale_losses(scale);
  }

  bool is_due(Phase phase, int64_t iteration) const {
    return losses.interval(phase) > 0 && iteration % losses.interval(phase) == 0;
  }

  void run_phase(Phase phase, const RealBatch& reals, LoopContext& context) {
    Stopwatch& stopwatch = stopwatches.try_emplace(phase, passes.compute().device).first->second;
    stopwatch.start();
    Optimiser& optimiser = trains_generator(phase) ? g_optimiser : d_optimiser;
    const bool ranks_samples = phase == Phase::kGmain && losses.drops_samples();
    replayer.run({phase, ranks_samples}, [&] { losses.backward(phase, {reals, context, optimiser}); });
    optimiser.reduce();
    const at::Tensor non_finite = optimiser.step(trains_generator(phase) ? ++context.generator_updates
                                                                         : ++context.discriminator_updates);
    context.spoilt_streaks[static_cast<int64_t>(phase)].add_(1).mul_(non_finite > 0);
    // Every process finds the same count.
    if (communicator.rank() == 0) tally.record(Statistic::kNonFiniteGradients, non_finite);
    stopwatch.stop();
  }

  // Nothing within an iteration reads w_avg, so its updates can wait for the one exchange at the end.
  void absorb_tally(LoopContext& context) const {
    communicator.sum(tally.buffer());
    for (const Phase phase : {Phase::kGmain, Phase::kGreg, Phase::kDmain}) {
      if (!is_due(phase, context.iteration)) continue;
      const at::Tensor mean = (tally.w_sum(phase) / losses.batch(phase)).to(passes.compute().real);
      generator.w_avg().lerp_(mean, 1 - recipe.architecture.generator.w_avg_beta);
    }
    context.tick_statistics += tally.statistics();
    if (recipe.ada) context.ada_signs += tally.row(Statistic::kRealSign).narrow(0, 0, 2);
    if (recipe.lecam_weight != 0) update_lecam_sums(context.lecam_sums, tally);
    tally.buffer().zero_();
  }

  void update_average(int64_t images_seen) const {
    double half_life = 1000 * recipe.ema_kimg;
    if (recipe.ema_rampup)
      half_life = std::min(half_life, static_cast<double>(images_seen) * *recipe.ema_rampup);
    const double kept = std::pow(0.5, static_cast<double>(recipe.batch) / std::max(half_life, 1e-8));
    averaged.parameters().flat().lerp_(generator.parameters().flat(), 1 - kept);
    averaged.parameters().flat_fixed().copy_(generator.parameters().flat_fixed());
  }

  void adjust_augmentation(const AdaSpec& ada, LoopContext& context) const {
    const double step = static_cast<double>(recipe.batch * ada.interval) / (1000 * ada.kimg);
    const at::Tensor excess = context.ada_signs[1] / context.ada_signs[0] - ada.target;
    context.augment_p.add_(excess.sign(), step).clamp_(0, ada.p_max);
    context.ada_signs.zero_();
  }

  Recipe recipe;
  launch::Communicator& communicator;
  std::unique_ptr<Draws> draws;
  networks::Generator generator, averaged;
  networks::Discriminator discriminator;
  Optimiser g_optimiser, d_optimiser;
  Tally tally;
  Passes passes;
  Replayer replayer;
  Losses losses;
  std::map<Phase, Stopwatch> stopwatches;
};

Trainer::Trainer(const Recipe& recipe, const networks::Compute& compute, launch::Communicator& communicator,
                 const LabelTable& labels, int64_t bucket_bytes)
    : parts_(std::make_unique<Parts>(recipe, compute, communicator,
                                     std::make_unique<KeyedDraws>(recipe, compute, labels), bucket_bytes)) {}

Trainer::Trainer(const Recipe& recipe, const networks::Compute& compute, launch::Communicator& communicator,
                 std::unique_ptr<Draws> draws)
    : parts_(std::make_unique<Parts>(recipe, compute, communicator, std::move(draws), kBucketBytes)) {}

Trainer::~Trainer() = default;

void Trainer::replay_with(std::unique_ptr<ops::GraphRecorder> recorder) {
  parts_->replayer.start_using(std::move(recorder));
  parts_->g_optimiser.stop_overlapping();
  parts_->d_optimiser.stop_overlapping();
}

void Trainer::iterate(const RealBatch& reals, LoopContext& context) {
  const auto on_this_thread = keep_backward_on_this_thread();
  Parts& parts = *parts_;
  const Recipe& recipe = parts.recipe;
  context.topk_k = topk_count(recipe.topk, recipe.batch, context.topk_epoch());
  parts.losses.set_topk(context.topk_k);
  parts.draws->start_iteration(context.iteration);
  parts.replayer.start_iteration(std::ranges::all_of(kPhases, [&](Phase phase) {
    return parts.losses.interval(phase) == 0 || parts.is_due(phase, context.iteration);
  }));
  const RealBatch batch = parts.replayer.in_fixed_memory(reals);

  for (const Phase phase : kPhases) {
    if (parts.is_due(phase, context.iteration)) parts.run_phase(phase, batch, context);
  }
  parts.absorb_tally(context);
  parts.update_average(context.images_seen);

  context.iteration += 1;
  context.images_seen += recipe.batch;
  if (recipe.ada && context.iteration % recipe.ada->interval == 0)
    parts.adjust_augmentation(*recipe.ada, context);
}

networks::NamedTensors Trainer::state() const {
  networks::NamedTensors all;
  const auto add = [&](const std::string& prefix, const networks::NamedTensors& tensors) {
    for (const auto& [name, tensor] : tensors) all[prefix + name] = tensor;
  };
  add("G.", parts_->generator.parameters().named());
  add("D.", parts_->discriminator.parameters().named());
  add("G_ema.", parts_->averaged.parameters().named());
  add("G_adam.", parts_->g_optimiser.second_moments());
  add("D_adam.", parts_->d_optimiser.second_moments());
  return all;
}

const networks::Generator& Trainer::averaged_generator() const { return parts_->averaged; }

std::map<std::string, double> Trainer::phase_milliseconds() const {
  std::map<std::string, double> times;
  for (const auto& [phase, stopwatch] : parts_->stopwatches)
    times[std::string(name_of(phase))] = stopwatch.milliseconds();
  return times;
}

}  // namespace topgan::training
