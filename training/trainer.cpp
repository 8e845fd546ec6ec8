#include "training/trainer.h"

#include <c10/core/AutogradState.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <bit>

#include "networks/architecture/factory.h"
#include "networks/vision_aided/discriminator.h"
#include "ops/modulated_conv2d.h"
#include "training/losses/vision_aided.h"
#include "training/step.h"
#include "training/stopwatch.h"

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

RandomSpec random_spec_of(const Hyperparameters& hparams) {
  return {.seed = hparams.seed,
          .z_dim = hparams.architecture.generator.z_dim,
          .style_mixing_prob = hparams.style_mixing_prob,
          .has_augment_noise = hparams.augment && hparams.augment->noise > 0};
}

ScoringSpec with_shared_fakes(ScoringSpec scoring, const Hyperparameters& hparams,
                              const launch::Communicator& communicator) {
  if (hparams.shares_fakes)
    scoring.shared_fakes = std::make_shared<SharedFakes>(
        data::share_of(hparams.batch, hparams.mbstd_group, communicator.rank(), communicator.size()));
  return scoring;
}

}  // namespace

// A discriminator, and all that trains it.
struct Adversary {
  Adversary(std::unique_ptr<networks::Discriminator> given, const networks::Generator& generator,
            const RandomSource& random, const ScoringSpec& scoring, const AdamSpec& adam,
            launch::Communicator& communicator, int64_t bucket_bytes)
      : network(std::move(given)),
        passes(generator, *network, random, scoring),
        optimiser(network->parameters(), adam, communicator, bucket_bytes) {}

  std::unique_ptr<networks::Discriminator> network;
  Passes passes;
  Optimiser optimiser;
};

struct Trainer::Replica {
  Replica(const Hyperparameters& given, const networks::Compute& compute, launch::Communicator& processes,
          std::unique_ptr<RandomSource> source, const std::shared_ptr<const networks::Dinov2>& backbone,
          int64_t bucket_bytes)
      : hparams(given),
        communicator(processes),
        random(std::move(source)),
        context(compute.device),
        generator(networks::make_generator(hparams.architecture, compute, hparams.seed)),
        averaged(networks::make_generator(hparams.architecture, compute, hparams.seed)),
        g_optimiser(generator->parameters(),
                    AdamSpec{hparams.g_learning_rate, hparams.beta2}.with_regulariser(hparams.g_reg_interval),
                    communicator, bucket_bytes),
        discriminator(
            networks::make_discriminator(hparams.architecture, compute, hparams.seed,
                                         hparams.frozen_d_layers),
            *generator, *random,
            with_shared_fakes({hparams.mbstd_group, hparams.augment, context.augment_p}, hparams,
                              communicator),
            AdamSpec{hparams.d_learning_rate, hparams.beta2}.with_regulariser(hparams.d_reg_interval),
            communicator, bucket_bytes),
        statistics(compute.device, generator->num_sums()),
        graphs(communicator),
        sent_bucket_bytes(communicator.size() > 1 ? bucket_bytes : 0) {
    if (hparams.is_vision_aided) {
      TORCH_CHECK(backbone != nullptr, "a vision-aided run needs its backbone");
      vision_aided.emplace(networks::make_vision_aided_discriminator(backbone, hparams.architecture.image,
                                                                     compute, hparams.seed),
                           *generator, *random,
                           with_shared_fakes(vision_aided_scoring(compute.device), hparams, communicator),
                           AdamSpec{kVisionAidedLearningRate, hparams.beta2}, communicator, bucket_bytes);
    }
    steps =
        make_steps(hparams, discriminator.passes, g_optimiser, discriminator.optimiser, context,
                   vision_aided ? std::optional<VisionAided>({vision_aided->passes, vision_aided->optimiser})
                                : std::nullopt);
    const int64_t group = hparams.mbstd_group;
    TORCH_CHECK(hparams.batch_gpu > 0 && hparams.batch_gpu % group == 0 && hparams.batch % group == 0 &&
                    hparams.batch / group >= communicator.size(),
                "a batch of ", hparams.batch, " in groups of ", group, " can't be cut into micro-batches of ",
                hparams.batch_gpu, " on ", communicator.size(), " processes");
    // Losses are means over the global batch. With many micro-batches, their gradients would underflow
    // float16 sooner than the means over a micro-batch that the networks were designed for.
    if (compute.half != at::kHalf) return;
    const auto scale =
        static_cast<double>(std::bit_floor(static_cast<uint64_t>(hparams.batch / hparams.batch_gpu)));
    for (const Step& step : steps) step.optimiser.scale_losses(scale);
  }

  void iterate(const data::RealBatch& reals) {
    const auto is_due = [&](const Step& step) { return step.is_due(context.iteration); };
    context.topk_k = topk_count(hparams.topk, hparams.batch, context.topk_epoch());
    discriminator.passes.blur().set_sigma(hparams.blur.sigma_at(context.images_seen));
    random->start_iteration(context.iteration);
    graphs.start_iteration(std::ranges::all_of(steps, is_due));
    const data::RealBatch batch = graphs.in_fixed_memory(reals);

    for (const Step& step : steps) {
      if (is_due(step)) run(step, batch);
    }
    absorb_statistics();
    update_average();

    context.iteration += 1;
    context.images_seen += hparams.batch;
    if (hparams.ada && context.iteration % hparams.ada->interval == 0) adjust_augmentation(*hparams.ada);
  }

  void run(const Step& step, const data::RealBatch& reals) {
    Stopwatch& stopwatch = stopwatches.try_emplace(step.phase(), generator->compute().device).first->second;
    stopwatch.start();
    // With graphs too, although no bucket then leaves early, so that they change no bit.
    const ops::GradientBucketScope buckets(&step.optimiser == &g_optimiser ? sent_bucket_bytes : 0);
    step.backward(reals, statistics, communicator, graphs);
    step.optimiser.reduce();
    const at::Tensor non_finite =
        step.optimiser.step(++step.updates, hparams.learning_rate_decay.at(context.images_seen));
    context.non_finite_streaks[static_cast<int64_t>(step.phase())].add_(1).mul_(non_finite > 0);
    // Every process finds the same count.
    if (communicator.rank() == 0) statistics.record(Statistic::kNonFiniteGradients, non_finite);
    stopwatch.stop();
  }

  // The generator's buffers keep their values throughout an iteration, so one all-reduce at its end serves.
  void absorb_statistics() {
    communicator.all_reduce(statistics.buffer());
    for (const Step& step : steps) {
      if (!step.is_due(context.iteration)) continue;
      for (const Term& term : step.terms) {
        term.loss->end_iteration(statistics);
        if (term.updates_buffers) generator->update_buffers(statistics.buffer_sums(term.phase) / term.batch);
      }
    }
    context.tick_statistics += statistics.table();
    const Statistic watched = hparams.loss.is_paired ? Statistic::kPairSign : Statistic::kRealSign;
    if (hparams.ada) context.ada_signs += statistics.row(watched).narrow(0, 0, 2);
    statistics.buffer().zero_();
  }

  void update_average() const {
    double half_life = 1000 * hparams.ema_kimg;
    if (hparams.ema_rampup)
      half_life = std::min(half_life, static_cast<double>(context.images_seen) * *hparams.ema_rampup);
    const double kept = std::pow(0.5, static_cast<double>(hparams.batch) / std::max(half_life, 1e-8));
    averaged->parameters().flat().lerp_(generator->parameters().flat(), 1 - kept);
    averaged->parameters().flat_fixed().copy_(generator->parameters().flat_fixed());
  }

  void adjust_augmentation(const AdaSpec& ada) const {
    const double step = static_cast<double>(hparams.batch * ada.interval) / (1000 * ada.kimg);
    const at::Tensor excess = context.ada_signs[1] / context.ada_signs[0] - ada.target;
    context.augment_p.add_(excess.sign(), step).clamp_(0, ada.p_max);
    context.ada_signs.zero_();
  }

  Hyperparameters hparams;
  launch::Communicator& communicator;
  std::unique_ptr<RandomSource> random;
  LoopContext context;
  std::unique_ptr<networks::Generator> generator, averaged;
  Optimiser g_optimiser;
  Adversary discriminator;
  std::optional<Adversary> vision_aided;
  StatisticsAccumulator statistics;
  GraphCache graphs;
  int64_t sent_bucket_bytes;  // 0 if no gradient is sent.
  std::vector<Step> steps;
  std::map<Phase, Stopwatch> stopwatches;
};

Trainer::Trainer(const Hyperparameters& hparams, const networks::Compute& compute,
                 launch::Communicator& communicator, const data::LabelTable& labels,
                 const std::shared_ptr<const networks::Dinov2>& backbone, int64_t bucket_bytes)
    : replica_(std::make_unique<Replica>(
          hparams, compute, communicator,
          std::make_unique<KeyedRandomSource>(random_spec_of(hparams), compute, labels), backbone,
          bucket_bytes)) {}

Trainer::Trainer(const Hyperparameters& hparams, const networks::Compute& compute,
                 launch::Communicator& communicator, std::unique_ptr<RandomSource> random)
    : replica_(std::make_unique<Replica>(hparams, compute, communicator, std::move(random), nullptr,
                                         kBucketBytes)) {}

Trainer::~Trainer() = default;

void Trainer::use_cuda_graphs() {
  replica_->graphs.use_graphs_on(replica_->generator->compute().device);
  for (const Step& step : replica_->steps) step.optimiser.stop_overlapping();
}

void Trainer::iterate(const data::RealBatch& reals) {
  const auto on_this_thread = keep_backward_on_this_thread();
  replica_->iterate(reals);
}

int64_t Trainer::batch() const { return replica_->hparams.batch; }

LoopContext& Trainer::context() { return replica_->context; }
const LoopContext& Trainer::context() const { return replica_->context; }

StateDict Trainer::state_dict() const {
  StateDict state = replica_->context.state_dict();
  const auto add = [&](const std::string& prefix, const networks::NamedTensors& tensors) {
    for (const auto& [name, tensor] : tensors) state.tensors[prefix + name] = tensor;
  };
  add("G.", replica_->generator->parameters().named());
  add("G_ema.", replica_->averaged->parameters().named());
  add("G_adam.", replica_->g_optimiser.second_moments());
  const auto add_adversary = [&](const std::string& name, const Adversary& adversary) {
    add(name + ".", adversary.network->parameters().named());
    add(name + "_adam.", adversary.optimiser.second_moments());
  };
  add_adversary("D", replica_->discriminator);
  if (replica_->vision_aided) add_adversary("D_vision", *replica_->vision_aided);
  return state;
}

const networks::Generator& Trainer::averaged_generator() const { return *replica_->averaged; }

std::map<std::string, double> Trainer::phase_milliseconds() const {
  std::map<std::string, double> times;
  for (const auto& [phase, stopwatch] : replica_->stopwatches)
    times[std::string(name_of(phase))] = stopwatch.milliseconds();
  return times;
}

}  // namespace topgan::training
