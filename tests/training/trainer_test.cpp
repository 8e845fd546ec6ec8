#include <fstream>

#include "base/text.h"
#include "networks/architecture/factory.h"
#include "ops/modulated_conv2d.h"
#include "tests/networks/pretrained/tiny_networks.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/tensors.h"
#include "tests/training/small_run.h"
#include "training/losses/adversarial_loss.h"
#include "training/losses/lecam.h"
#include "training/losses/random_source.h"
#include "training/losses/statistics.h"
#include "training/losses/topk.h"
#include "training/optimiser.h"
#include "training/step.h"

namespace topgan::training {
namespace {

using nlohmann::json;
using testing::is_close;
using testing::SmallRun;

// What the processes of a replica_job end with, once it is checked that they all have the same bits.
json train_replicas(int processes, int batch, int batch_gpu, int mbstd_group,
                    TopkSelection selection = TopkSelection::kTop, const ImageSpec& image = {8},
                    bool is_vision_aided = false, const char* recipe = "logistic") {
  const testing::ScratchFolder folder;
  // Found beside this program, so that the two can move to a GPU host.
  const std::filesystem::path job =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("replica_job");
  testing::Command command{{job, folder.path(), fmt::to_string(processes), fmt::to_string(batch),
                            fmt::to_string(batch_gpu), fmt::to_string(mbstd_group),
                            fmt::to_string(static_cast<int>(selection)), image.size.text(),
                            fmt::to_string(image.channels), recipe}};
  if (is_vision_aided) testing::write_tiny_dinov2(command.arguments.emplace_back(folder / "dinov2"));
  const testing::Outcome outcome = testing::run(command);
  EXPECT_EQ(outcome.status, 0) << outcome.output;
  json first = json::parse(std::ifstream(folder / "0"));
  for (int rank = 1; rank < processes; ++rank)
    EXPECT_TRUE(json::parse(std::ifstream(folder / fmt::to_string(rank))) == first) << rank;
  return first;
}

at::Tensor numbers(const json& values) {
  return at::tensor(values.is_array() ? values.get<std::vector<double>>() : std::vector{values.get<double>()},
                    at::kDouble);
}

void expect_same_training(const json& got, const json& expected) {
  for (const auto& [name, initial] : expected.at("initial").items()) {
    const auto update = [&](const json& run) {
      return numbers(run.at("final").at(name)) - numbers(run.at("initial").at(name));
    };
    EXPECT_TRUE(is_close(update(got), update(expected), 1e-9)) << name;
  }
  const json context = got.at("context").flatten();
  const json expected_context = expected.at("context").flatten();
  for (const auto& [name, value] : expected_context.items())
    EXPECT_TRUE(is_close(numbers(context.at(name)), numbers(value), 1e-9)) << name;
}

TEST(Processes, NeitherTheirNumberNorAccumulationChangesTheUpdate) {
  const json alone = train_replicas(1, 12, 12, 2);
  const json& context = alone.at("context");
  EXPECT_EQ(context.at("topk_k"), 6);
  EXPECT_NE(context.at("augment_p"), 0.5);
  for (const char* name : {"Loss/scores/dropped", "Loss/pl_penalty", "Loss/r1_penalty", "Loss/D/lecam"}) {
    EXPECT_GT(context.at("tick_statistics").at(name).at(2), 0) << name;
  }
  for (const auto& [processes, batch_gpu] : {std::pair(1, 4), {2, 6}, {2, 2}, {3, 4}, {3, 2}}) {
    SCOPED_TRACE(fmt::format("{} processes, micro-batches of {}", processes, batch_gpu));
    expect_same_training(train_replicas(processes, 12, batch_gpu, 2), alone);
  }
}

// The shares are 2, 4 and 4 in one micro-batch each, and then 4 and 6, of which only the second needs two.
TEST(Processes, MayShareTheGroupsUnevenly) {
  const ImageSpec image{8, 3};
  const json alone = train_replicas(1, 10, 10, 2, TopkSelection::kTop, image, true);
  for (const int processes : {3, 2})
    expect_same_training(train_replicas(processes, 10, 4, 2, TopkSelection::kTop, image, true), alone);
}

TEST(Processes, AgreeOnTheSamplesOfTopksControls) {
  for (const TopkSelection selection : {TopkSelection::kBottom, TopkSelection::kRandom})
    expect_same_training(train_replicas(2, 8, 2, 2, selection), train_replicas(1, 8, 8, 2, selection));
}

TEST(Processes, AgreeOnRectanglesWithAlpha) {
  const ImageSpec image = ImageSpec{{10, 6}, 4};
  expect_same_training(train_replicas(2, 8, 2, 2, TopkSelection::kTop, image),
                       train_replicas(1, 8, 8, 2, TopkSelection::kTop, image));
}

TEST(Processes, AgreeWithASecondDiscriminator) {
  const ImageSpec image = ImageSpec{{10, 6}, 4};
  const json alone = train_replicas(1, 8, 8, 2, TopkSelection::kTop, image, true);
  expect_same_training(train_replicas(2, 8, 2, 2, TopkSelection::kTop, image, true), alone);
  for (const char* name : {"D_vision.head1.projection.weight", "D_vision.head3.embed.weight"})
    EXPECT_NE(alone.at("final").at(name), alone.at("initial").at(name)) << name;
  EXPECT_NE(alone.at("final").at("G.synthesis.b4.const"),
            train_replicas(1, 8, 8, 2, TopkSelection::kTop, image).at("final").at("G.synthesis.b4.const"));
}

TEST(Processes, AgreeOnSharedFakesAndLazyHeads) {
  const auto train = [](int processes, int batch_gpu) {
    return train_replicas(processes, 10, batch_gpu, 2, TopkSelection::kTop, {8}, true, "thrifty");
  };
  const json alone = train(1, 10);
  EXPECT_EQ(alone.at("context").at("vision_updates"), 3);
  expect_same_training(train(3, 2), alone);
}

// D does not change between G's step and its own, so it gives the same pictures the same scores.
TEST(SharedFakes, AreThoseOfTheGeneratorsStepAndStillMoveItsBuffers) {
  const Hyperparameters stylegan2 = testing::small_hyperparameters(6, 2, 2);
  for (Hyperparameters hparams : {stylegan2, testing::made_stylegan3(stylegan2)}) {
    for (const bool shares : {false, true}) {
      hparams.shares_fakes = shares;
      SmallRun run(hparams, {.real = at::kDouble});
      run.iterate(1);
      const auto statistics = read_statistics(run.context.tick_statistics);
      const double gap = statistics.at("Loss/scores/fake").mean - statistics.at("Loss/scores/kept").mean;
      EXPECT_EQ(std::abs(gap) < 1e-12, shares) << gap;
      EXPECT_TRUE(run.trainer.state_dict().tensors.at("G.mapping.w_avg").any().item<bool>());
    }
  }
}

TEST(Processes, AgreeOnTheRelativisticLossWithR2) {
  const auto train = [](int processes, int batch_gpu) {
    return train_replicas(processes, 10, batch_gpu, 2, TopkSelection::kTop, {8}, false, "relativistic");
  };
  const json alone = train(1, 10);
  for (const char* name : {"Loss/scores/dropped", "Loss/r2_penalty", "Loss/signs/pair"})
    EXPECT_GT(alone.at("context").at("tick_statistics").at(name).at(2), 0) << name;
  expect_same_training(train(3, 2), alone);
  expect_same_training(train(2, 6), alone);
}

TEST(Processes, AgreeOnStylegan3AndItsMagnitudes) {
  const auto train = [](int processes, int batch_gpu) {
    return train_replicas(processes, 10, batch_gpu, 2, TopkSelection::kTop, {8}, false, "stylegan3");
  };
  const json alone = train(1, 10);
  EXPECT_NE(alone.at("final").at("G.synthesis.L1_12_6.magnitude_ema").at(0), 1);
  EXPECT_EQ(alone.at("final").at("G_ema.synthesis.L1_12_6.magnitude_ema"),
            alone.at("final").at("G.synthesis.L1_12_6.magnitude_ema"));
  expect_same_training(train(3, 2), alone);
}

TEST(Relativistic, GivesEachFakeTheLabelOfItsReal) {
  // Only class 0 is among these reals, so no other column of G's embedding may get a gradient.
  const auto columns_with_gradient = [](Hyperparameters hparams) {
    hparams.pl_weight = 0;
    SmallRun run(hparams);
    data::RealBatch reals = testing::small_reals(hparams, run.alone, 0);
    reals.labels = reals.labels[0].repeat({hparams.batch, 1});
    run.trainer.iterate(reals);
    const networks::NamedTensors state = run.trainer.state_dict().tensors;
    return (state.at("G_adam.mapping.embed.weight").sum(0) + state.at("D_adam.mapping.embed.weight").sum(0))
        .count_nonzero()
        .item<int64_t>();
  };
  const Hyperparameters hparams = testing::small_hyperparameters(12, 4, 2);
  EXPECT_EQ(columns_with_gradient(hparams), 3);
  EXPECT_EQ(columns_with_gradient(testing::made_relativistic(hparams)), 1);
  EXPECT_EQ(columns_with_gradient(testing::made_thrifty(hparams)), 1);
}

TEST(Relativistic, AdaIgnoresAnOffsetInTheDiscriminator) {
  const auto signs_with_offset = [](double offset) {
    Hyperparameters hparams = testing::made_relativistic(testing::small_hyperparameters(8, 8, 2));
    hparams.architecture.image.label_dim = 0;
    launch::SingleProcess alone;
    Trainer trainer(hparams, {.real = at::kDouble}, alone, data::LabelTable());
    trainer.state_dict().tensors.at("D.b4.out.bias").fill_(offset);
    trainer.iterate({testing::small_reals(hparams, alone, 0).images});
    return trainer.context().ada_signs;
  };
  EXPECT_EQ(signs_with_offset(100)[0].item<double>(), 8);
  EXPECT_TRUE(signs_with_offset(100).equal(signs_with_offset(-100)));
}

// Adam's first step moves a weight by the learning rate itself.
TEST(Trainer, AnIntervalOfOneJoinsTheMainStepAtTheFullRate) {
  Hyperparameters hparams = testing::small_hyperparameters(4, 4, 2);
  hparams.g_reg_interval = hparams.d_reg_interval = 1;
  SmallRun run(hparams);
  const networks::NamedTensors initial = SmallRun(hparams).trainer.state_dict().tensors;
  run.iterate(1);
  EXPECT_EQ(run.context.generator_updates, 1);
  EXPECT_EQ(run.context.discriminator_updates, 1);
  for (const char* name : {"G.synthesis.b4.const", "D.b4.out.weight"})
    EXPECT_NEAR((run.trainer.state_dict().tensors.at(name) - initial.at(name)).abs().max().item<double>(),
                0.0025, 1e-6)
        << name;
  const auto statistics = read_statistics(run.context.tick_statistics);
  EXPECT_TRUE(statistics.contains("Loss/pl_penalty") && statistics.contains("Loss/r1_penalty"));
}

TEST(Trainer, TheLearningRateAndGammaFollowTheImagesSeen) {
  Hyperparameters hparams = testing::small_hyperparameters(4, 4, 2);
  hparams.g_reg_interval = hparams.d_reg_interval = 1;
  hparams.learning_rate_decay = {.last = 0.2, .kimg = 3};
  hparams.gamma_decay = {.last = 0.1, .kimg = 0.5};
  SmallRun run(hparams);
  run.context.images_seen = 1000;  // The cosine is at a third of its way, where it is 1/2.
  const at::Tensor weight = run.trainer.state_dict().tensors.at("D.b4.out.weight");
  const at::Tensor initial = weight.clone();
  run.iterate(1);
  EXPECT_NEAR((weight - initial).abs().max().item<double>(), 0.0025 * 0.8, 1e-6);
  const auto statistics = read_statistics(run.context.tick_statistics);
  EXPECT_NEAR(statistics.at("Loss/D/reg").mean / statistics.at("Loss/r1_penalty").mean, 10 * 0.1 / 2, 1e-6);
}

// Gives one logit for each image, and notes the gradient that each gets.
class WatchedDiscriminator final : public networks::Discriminator {
 public:
  at::Tensor score(const at::Tensor& images, const at::Tensor& /*labels*/, int64_t /*group*/) const override {
    const at::Tensor logits = images.mean({1, 2, 3}).unsqueeze(1);
    logits.register_hook([this](const at::Tensor& gradient) { gradients.push_back(gradient.flatten()); });
    return logits;
  }
  std::vector<networks::FeatureMap> feature_maps() const override { return {}; }
  const networks::Parameters& parameters() const override { return parameters_; }

  mutable std::vector<at::Tensor> gradients;

 private:
  networks::Parameters parameters_{{}, 0, ""};
};

TEST(Topk, DropsTheSameSamplesFromTheSecondDiscriminatorsLoss) {
  Hyperparameters hparams = testing::small_hyperparameters(6, 2, 1);
  hparams.vision_interval = 3;
  hparams.vision_warmup_kimg = 0.09;
  const auto generator = networks::make_generator(hparams.architecture, {});
  const auto discriminator = networks::make_discriminator(hparams.architecture, {});
  const WatchedDiscriminator second;
  const KeyedRandomSource random({.z_dim = 8}, {}, testing::small_labels());
  const Passes passes(*generator, *discriminator, random, {});
  const Passes second_passes(*generator, second, random, {});
  launch::SingleProcess alone;
  Optimiser optimiser(generator->parameters(), {0, 0.99}, alone);
  LoopContext context(at::kCPU);
  const int64_t k = context.topk_k = 2;
  GraphCache graphs(alone);
  const std::vector<Step> steps =
      make_steps(hparams, passes, optimiser, optimiser, context, VisionAided{second_passes, optimiser});
  context.images_seen = 30;                    // A third of the warm-up gives a quarter of the weight.
  for (const int64_t iteration : {0, 1, 2}) {  // Only the first uses it, with three times that.
    context.iteration = iteration;
    steps.front().backward({}, {at::kCPU, 8}, alone, graphs);
  }
  const at::Tensor weights = -at::cat(second.gradients);

  const MicroBatch all{Phase::kGmain, 0, 6};
  const Generated fakes = passes.generate(all);
  const at::Tensor best = std::get<1>(passes.score(all, Origin::kFake, fakes.images, fakes.labels).topk(k));
  EXPECT_TRUE(weights.equal(at::zeros({6}).index_fill_(0, best, 0.375)));
}

TEST(Trainer, GivesEachNetworkItsOwnRate) {
  for (const std::string still : {"G.", "D."}) {
    Hyperparameters hparams = testing::small_hyperparameters(4, 4, 2);
    (still == "G." ? hparams.g_learning_rate : hparams.d_learning_rate) = 0;
    SmallRun run(hparams);
    const networks::NamedTensors initial = SmallRun(hparams).trainer.state_dict().tensors;
    run.iterate(1);
    for (const std::string name : {"G.synthesis.b4.const", "D.b4.out.weight"})
      EXPECT_EQ(run.trainer.state_dict().tensors.at(name).equal(initial.at(name)), name.starts_with(still))
          << name;
  }
}

TEST(Processes, MayOutnumberThePathLengthSamples) {
  expect_same_training(train_replicas(3, 3, 1, 1), train_replicas(1, 3, 3, 1));
}

TEST(Trainer, FastPathTrainsAsTheReferenceDoes) {
  SmallRun fast(testing::small_hyperparameters(4, 4, 2), {.real = at::kDouble});
  fast.iterate(4);
  const testing::ImplementationScope scope(ops::Implementation::kReference);
  SmallRun plain(fast.hparams, {.real = at::kDouble});
  plain.iterate(4);
  const networks::NamedTensors expected = plain.trainer.state_dict().tensors;
  for (const auto& [name, tensor] : fast.trainer.state_dict().tensors)
    EXPECT_TRUE(is_close(tensor, expected.at(name), 1e-8)) << name;
}

TEST(Trainer, StaysFiniteInHalfPrecision) {
  for (const at::ScalarType half : {at::kHalf, at::kBFloat16}) {
    SmallRun run(testing::small_hyperparameters(4, 4, 2), {.half = half});
    run.iterate(30);
    EXPECT_EQ(read_statistics(run.context.tick_statistics).at("Gradients/non_finite").mean, 0) << half;
    for (const auto& [name, tensor] : run.trainer.state_dict().tensors)
      EXPECT_TRUE(tensor.isfinite().all().item<bool>()) << name;
  }
}

// One update from zero moments leaves a multiple of the squared gradient in them.
TEST(Trainer, ScalingHalfPrecisionLossesLeavesTheGradientsSize) {
  const auto moments = [](int64_t batch_gpu) {
    Hyperparameters hparams = testing::small_hyperparameters(8, batch_gpu, 2);
    hparams.r1_gamma = hparams.pl_weight = 0;
    SmallRun run(hparams, {.half = at::kHalf});
    run.iterate(1);
    return run.trainer.state_dict().tensors.at("G_adam.synthesis.b8.conv1.weight");
  };
  EXPECT_TRUE(is_close(moments(2), moments(8), 0.02));
}

TEST(Trainer, SkipsARegulariserOfZeroWeight) {
  Hyperparameters hparams = testing::small_hyperparameters(4, 4, 2);
  hparams.r1_gamma = hparams.pl_weight = 0;
  SmallRun run(hparams);
  run.iterate(3);
  EXPECT_EQ(run.context.generator_updates, 3);
  EXPECT_EQ(run.context.discriminator_updates, 3);
  EXPECT_FALSE(read_statistics(run.context.tick_statistics).contains("Loss/D/reg"));
}

TEST(Trainer, KeepsTheStrengthWithinItsBounds) {
  for (const auto& [target, bound] : {std::pair(-2.0, 0.6), std::pair(2.0, 0.0)}) {
    Hyperparameters hparams = testing::small_hyperparameters(4, 4, 2);
    hparams.ada = {.target = target, .interval = 1, .kimg = 0.01, .p_max = 0.6};
    SmallRun run(hparams);
    run.iterate(2);
    EXPECT_EQ(run.context.augment_p.item<double>(), bound);
  }
}

TEST(Lecam, PenalisesScoresBeyondTheOtherSidesRunningMean) {
  const at::Tensor sums = LoopContext(at::kCPU).lecam_sums;
  LecamPenalty penalty(1, sums);
  const auto add_iteration = [&](double fake, double real) {
    const StatisticsAccumulator statistics(at::kCPU, 1);
    statistics.record(Statistic::kFakeScore, at::tensor({fake - 1, fake + 1}));
    statistics.record(Statistic::kRealScore, at::tensor({real}));
    penalty.update_means(statistics);
  };
  const at::Tensor logits = at::tensor({-3.0, 0.0, 4.0});
  const at::Tensor far = at::full_like(logits, 100);
  EXPECT_TRUE(penalty.losses(logits, logits).equal(at::zeros_like(logits)));

  add_iteration(-2, 1);
  add_iteration(NAN, 7);
  EXPECT_TRUE(is_close(penalty.losses(far, logits), at::tensor({0.0, 4.0, 36.0}), 1e-12));
  EXPECT_TRUE(is_close(penalty.losses(logits, -far), at::tensor({16.0, 1.0, 0.0}), 1e-12));

  add_iteration(-2, 2.99);  // (0.99 × 1 + 2.99) / 1.99 = 2
  EXPECT_TRUE(is_close(penalty.losses(logits, -far), at::tensor({25.0, 4.0, 0.0}), 1e-12));
}

TEST(Lecam, KeepsTheScoresOfRealsAndFakesCloser) {
  const auto gap = [](double weight) {
    Hyperparameters hparams = testing::small_hyperparameters(4, 4, 2);
    hparams.augment.reset();
    hparams.r1_gamma = 0;
    hparams.lecam_weight = weight;
    SmallRun run(hparams);
    run.iterate(40);
    const auto statistics = read_statistics(run.context.tick_statistics);
    EXPECT_EQ(statistics.contains("Loss/D/lecam"), weight != 0);
    return statistics.at("Loss/scores/real").mean - statistics.at("Loss/scores/fake").mean;
  };
  EXPECT_LT(gap(3), gap(0) / 2);
}

TEST(LoopContext, KeepsEveryBitThroughJson) {
  SmallRun run(testing::small_hyperparameters(4, 4, 2));
  run.iterate(3);
  run.context.tick_statistics[1][2] = -INFINITY;
  LoopContext loaded(at::kCPU);
  json::parse(json(run.context).dump()).get_to(loaded);
  EXPECT_EQ(json(loaded), json(run.context));
  EXPECT_TRUE(loaded.pl_mean.equal(run.context.pl_mean) &&
              loaded.tick_statistics.equal(run.context.tick_statistics));
}

TEST(LoopContext, GivesWhatAnOlderSnapshotLacksItsDefault) {
  SmallRun run(testing::small_hyperparameters(4, 4, 2));
  run.iterate(3);
  const json whole = run.context;
  const json defaults = LoopContext(at::kCPU);
  for (const auto& [missing, value] : whole.items()) {
    json older = whole;
    older.erase(missing);
    LoopContext loaded(at::kCPU);
    older.get_to(loaded);
    older[missing] = defaults.at(missing);
    EXPECT_EQ(json(loaded), older) << missing;
  }
}

// Doubles each bucket when it is told to finish, as two equal processes would.
class TwinCommunicator : public launch::SingleProcess {
 public:
  int size() const override { return 2; }
  std::function<void()> all_reduce_async(const at::Tensor& tensor) override {
    ++started;
    return [tensor, sent = tensor.clone()] { tensor.copy_(sent * 2); };
  }
  int started = 0;
};

TEST(Optimiser, SendsEachBucketOnceItIsComplete) {
  const auto network = networks::make_discriminator(testing::small_hyperparameters(4, 4, 2).architecture, {});
  const auto gradients = [&](launch::Communicator& communicator, const std::function<void()>& before_reduce) {
    Optimiser optimiser(network->parameters(), {0, 0.99}, communicator, 1024);
    at::manual_seed(1);
    for (const bool last : {false, true})
      optimiser.backward(network->score(at::randn({2, 3, 8, 8}), at::randn({2, 3}), 2).sum(), last);
    before_reduce();
    optimiser.reduce();
    return optimiser.gradients();
  };
  launch::SingleProcess alone;
  const networks::NamedTensors single = gradients(alone, [] {});
  TwinCommunicator twins;
  for (const auto& [name, sum] : gradients(twins, [&] { EXPECT_GT(twins.started, 3); })) {
    EXPECT_TRUE(sum.equal(single.at(name) * 2)) << name;
  }
}

TEST(Optimiser, KeepsNothingOfReplacedGradients) {
  const auto network = networks::make_discriminator(testing::small_hyperparameters(4, 4, 2).architecture, {});
  const at::Tensor first = network->parameters().trained().front();
  launch::SingleProcess alone;
  Optimiser optimiser(network->parameters(), {0, 0.99}, alone, 1024);
  const auto total_after = [&](const std::function<void()>& passes) {
    optimiser.backward(network->score(at::ones({2, 3, 8, 8}), at::ones({2, 3}), 2).sum(), true);
    optimiser.replace_gradients(passes);
    double total = 0;
    for (const auto& [name, gradient] : optimiser.gradients()) total += gradient.abs().sum().item<double>();
    return total / static_cast<double>(first.numel());
  };
  const auto backward = [&] { optimiser.backward(first.sum(), true); };
  const auto add = [&] {
    optimiser.add({optimiser.gradient_of(first.sum()), optimiser.gradient_of(first.sum())});
  };
  EXPECT_EQ(total_after([] {}), 0);
  EXPECT_EQ(total_after(backward), 1);
  EXPECT_EQ(total_after(add), 2);
  EXPECT_EQ(total_after([&] {
              add();
              backward();
              add();
            }),
            5);
}

// The layers have 8, 4 and 2 channels, so the groups differ in width.
TEST(Optimiser, BucketsThatGroupTheGeneratorsLayersChangeNoGradient) {
  networks::Architecture architecture = testing::small_hyperparameters(4, 4, 2).architecture;
  architecture.image = ImageSpec{32};
  const auto generator = networks::make_generator(architecture, {at::kCPU, at::kDouble});
  at::manual_seed(1);
  const at::Tensor ws = at::randn({2, generator->num_ws(), generator->w_dim()}, at::kDouble).requires_grad_();
  const auto gradients = [&](int64_t bucket_bytes) {
    const ops::GradientBucketScope buckets(bucket_bytes);
    launch::SingleProcess alone;
    Optimiser optimiser(generator->parameters(), {0, 0.99}, alone);
    const at::Tensor loss = generator->synthesize(ws).square().sum();
    optimiser.backward(loss + torch::autograd::grad({loss}, {ws}, {}, true, true)[0].square().sum(), true);
    return optimiser.gradients();
  };
  const networks::NamedTensors whole = gradients(0);
  for (const int64_t bucket_bytes : {1, 500, 3000}) {
    for (const auto& [name, gradient] : gradients(bucket_bytes))
      EXPECT_TRUE(is_close(gradient, whole.at(name), 1e-11)) << name << " with " << bucket_bytes;
  }
}

TEST(RandomSource, MixStylesAndPickLabelsAtTheRightRates) {
  const KeyedRandomSource random({.seed = 7, .z_dim = 8, .style_mixing_prob = 0.9}, {},
                                 testing::small_labels());
  const Latents latents = random.latents({Phase::kGmain, 0, 20000}, 4);
  EXPECT_TRUE(is_close(latents.cutoffs.bincount() / 20000, at::tensor({0.0, 0.3, 0.3, 0.3, 0.1}), 0.04));
  EXPECT_TRUE(is_close(latents.labels.mean(0), at::tensor({0.4, 0.3, 0.3}), 0.04));
  EXPECT_FALSE(random.latents({Phase::kDmain, 0, 4}, 4).z.equal(latents.z.slice(0, 0, 4)));
}

TEST(Topk, KeepsTheHighestAndBreaksTiesByIndex) {
  at::manual_seed(1);
  for (int64_t batch = 1; batch < 20; ++batch) {
    const at::Tensor scores = at::randint(5, {batch}).to(at::kFloat);
    const at::Tensor order = scores.argsort(true, 0, true);
    for (int64_t k = 1; k <= batch; ++k) {
      EXPECT_TRUE(topk_mask(scores, at::scalar_tensor(k))
                      .equal(at::zeros({batch}, at::kBool).index_fill_(0, order.slice(0, 0, k), 1)));
    }
  }
}

// The first iteration's logits are the same whatever is selected, and k is half the batch.
TEST(Topk, KeepsTheTopTheBottomOrARandomHalf) {
  const auto margin = [](TopkSelection selection) {
    Hyperparameters hparams = testing::small_hyperparameters(32, 32, 2);
    hparams.topk.selection = selection;
    SmallRun run(hparams);
    run.context.images_seen = 1000;
    run.iterate(1);
    const auto statistics = read_statistics(run.context.tick_statistics);
    EXPECT_EQ(statistics.at("Loss/scores/kept").count, 16);
    return statistics.at("Loss/scores/kept").mean - statistics.at("Loss/scores/dropped").mean;
  };
  const double top = margin(TopkSelection::kTop);
  EXPECT_GT(top, 0);
  EXPECT_NEAR(margin(TopkSelection::kBottom), -top, 1e-6);
  EXPECT_LT(std::abs(margin(TopkSelection::kRandom)), top / 2);
}

TEST(Hinge, IgnoresWhatTheDiscriminatorScoresBeyondTheMargin) {
  const at::Tensor logits = at::tensor({-2.0, 0.5, 3.0});
  const at::Tensor far = at::full_like(logits, 100);
  EXPECT_TRUE(kHingeLoss.discriminator(-far, logits).equal(at::tensor({3.0, 0.5, 0.0})));
  EXPECT_TRUE(kHingeLoss.discriminator(logits, far).equal(at::tensor({0.0, 1.5, 4.0})));
  EXPECT_TRUE(kHingeLoss.generator(logits, {}).equal(at::tensor({2.0, -0.5, -3.0})));
}

TEST(Topk, DecaysFromTheWholeBatchToItsFloor) {
  const TopkSpec spec{0.97, 0.5};
  EXPECT_EQ(topk_count(spec, 32, 0), 32);
  EXPECT_EQ(topk_count(spec, 32, 10), 24);
  EXPECT_EQ(topk_count(spec, 32, 1000), 16);
  EXPECT_EQ(topk_count({0.5, 0.55}, 100, 9), 55);
  for (int64_t k = 16; k < 32; ++k) {
    const double epoch = topk_epoch_reaching(spec, 32, k);
    EXPECT_EQ(topk_count(spec, 32, epoch - 1e-3), k + 1);
    EXPECT_EQ(topk_count(spec, 32, epoch), k);
  }
  EXPECT_EQ(topk_epoch_reaching(spec, 32, 15), INFINITY);
}

}  // namespace
}  // namespace topgan::training
