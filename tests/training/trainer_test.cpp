#include <fstream>

#include "base/text.h"
#include "networks/factory/factory.h"
#include "tests/networks/pretrained/tiny_networks.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/tensors.h"
#include "tests/training/small_run.h"
#include "training/losses/hinge.h"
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
                    bool is_vision_aided = false) {
  const testing::ScratchFolder folder;
  // Found beside this program, so that the two can move to a GPU host.
  const std::filesystem::path job =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("replica_job");
  testing::Command command{{job, folder.path(), fmt::to_string(processes), fmt::to_string(batch),
                            fmt::to_string(batch_gpu), fmt::to_string(mbstd_group),
                            fmt::to_string(static_cast<int>(selection)), image.size().text(),
                            fmt::to_string(image.channels)}};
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
  const ImageSpec image = image_spec_of({10, 6}, 4);
  expect_same_training(train_replicas(2, 8, 2, 2, TopkSelection::kTop, image),
                       train_replicas(1, 8, 8, 2, TopkSelection::kTop, image));
}

TEST(Processes, AgreeWithASecondDiscriminator) {
  const ImageSpec image = image_spec_of({10, 6}, 4);
  const json alone = train_replicas(1, 8, 8, 2, TopkSelection::kTop, image, true);
  expect_same_training(train_replicas(2, 8, 2, 2, TopkSelection::kTop, image, true), alone);
  for (const char* name : {"D_vision.head1.projection.weight", "D_vision.head3.embed.weight"})
    EXPECT_NE(alone.at("final").at(name), alone.at("initial").at(name)) << name;
  EXPECT_NE(alone.at("final").at("G.synthesis.b4.const"),
            train_replicas(1, 8, 8, 2, TopkSelection::kTop, image).at("final").at("G.synthesis.b4.const"));
}

TEST(Topk, DropsTheSameSamplesFromTheSecondDiscriminatorsLoss) {
  const Hyperparameters hparams = testing::small_hyperparameters(6, 2, 1);
  const auto generator = networks::make_generator(hparams.architecture, {});
  const auto discriminator = networks::make_discriminator(hparams.architecture, {});
  const KeyedRandomSource random({.z_dim = 8}, {}, testing::small_labels());
  const Passes passes(*generator, *discriminator, random, {});
  launch::SingleProcess alone;
  Optimiser optimiser(generator->parameters(), {0, 0.99}, alone);
  int64_t k = 2;
  auto loss = std::make_unique<GeneratorLoss>(kLogisticLoss, TopkSelection::kTop, 6, k, at::kCPU);
  const at::Tensor weights = at::full({6}, NAN);
  loss->add_vision_losses([&](MicroBatch micro_batch, const Generated& fakes) {
    const at::Tensor losses = fakes.images.mean({1, 2, 3});
    losses.register_hook(
        [&, micro_batch](const at::Tensor& gradient) { rows_of(weights, micro_batch).copy_(gradient); });
    return losses;
  });
  loss->start_iteration();
  GraphCache graphs(alone);
  Step{Phase::kGmain, std::move(loss), passes, optimiser, k, 6, 2}.backward({}, {at::kCPU, 8}, alone, graphs);

  const MicroBatch all{Phase::kGmain, 0, 6};
  const Generated fakes = passes.generate(all);
  const at::Tensor best = std::get<1>(passes.score(all, Origin::kFake, fakes.images, fakes.labels).topk(k));
  EXPECT_TRUE(weights.equal(at::zeros({6}).index_fill_(0, best, 0.5)));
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
    penalty.end_iteration(statistics);
  };
  const at::Tensor logits = at::tensor({-3.0, 0.0, 4.0});
  EXPECT_TRUE(penalty.losses(Origin::kReal, logits).equal(at::zeros_like(logits)));

  add_iteration(-2, 1);
  add_iteration(NAN, 7);
  EXPECT_TRUE(is_close(penalty.losses(Origin::kReal, logits), at::tensor({0.0, 4.0, 36.0}), 1e-12));
  EXPECT_TRUE(is_close(penalty.losses(Origin::kFake, logits), at::tensor({16.0, 1.0, 0.0}), 1e-12));

  add_iteration(-2, 2.99);  // (0.99 × 1 + 2.99) / 1.99 = 2
  EXPECT_TRUE(is_close(penalty.losses(Origin::kFake, logits), at::tensor({25.0, 4.0, 0.0}), 1e-12));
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
  EXPECT_TRUE(kHingeLoss.discriminator_on_reals(logits).equal(at::tensor({3.0, 0.5, 0.0})));
  EXPECT_TRUE(kHingeLoss.discriminator_on_fakes(logits).equal(at::tensor({0.0, 1.5, 4.0})));
  EXPECT_TRUE(kHingeLoss.generator(logits).equal(at::tensor({2.0, -0.5, -3.0})));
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
