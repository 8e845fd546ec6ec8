#include <fstream>

#include "base/text.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/tensors.h"
#include "tests/training/small_recipe.h"
#include "training/draws.h"
#include "training/lecam.h"
#include "training/optimiser.h"
#include "training/statistics.h"
#include "training/topk.h"

namespace topgan::training {
namespace {

using nlohmann::json;
using testing::is_close;

// What the processes of a replica_job end with, once it is checked that they all have the same bits.
json train_replicas(int processes, int batch, int batch_gpu, int mbstd_group) {
  const testing::ScratchFolder folder;
  // Found beside this program, so that the two can move to a GPU host.
  const std::filesystem::path job =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("replica_job");
  const testing::Outcome outcome = testing::run(
      {{job, folder.path(), concat(processes), concat(batch), concat(batch_gpu), concat(mbstd_group)}});
  EXPECT_EQ(outcome.status, 0) << outcome.output;
  json first = json::parse(std::ifstream(folder / "0"));
  for (int rank = 1; rank < processes; ++rank)
    EXPECT_TRUE(json::parse(std::ifstream(folder / concat(rank))) == first) << rank;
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
    SCOPED_TRACE(concat(processes, " processes, rounds of ", batch_gpu));
    expect_same_training(train_replicas(processes, 12, batch_gpu, 2), alone);
  }
}

TEST(Processes, MayOutnumberThePathLengthSamples) {
  expect_same_training(train_replicas(3, 3, 1, 1), train_replicas(1, 3, 3, 1));
}

struct SmallRun {
  explicit SmallRun(const Recipe& given, const networks::Compute& compute = {})
      : recipe(given), trainer(recipe, compute, alone, testing::small_labels()) {}

  void iterate(int count) {
    while (count-- > 0) trainer.iterate(testing::small_reals(recipe, alone, context.iteration), context);
  }

  Recipe recipe;
  launch::Communicator alone;
  Trainer trainer;
  LoopContext context = testing::small_context(recipe);
};

TEST(Trainer, FastPathTrainsAsTheReferenceDoes) {
  SmallRun fast(testing::small_recipe(4, 4, 2), {.real = at::kDouble});
  fast.iterate(4);
  const testing::ImplementationScope scope(ops::Implementation::kReference);
  SmallRun plain(fast.recipe, {.real = at::kDouble});
  plain.iterate(4);
  const networks::NamedTensors expected = plain.trainer.state();
  for (const auto& [name, tensor] : fast.trainer.state())
    EXPECT_TRUE(is_close(tensor, expected.at(name), 1e-8)) << name;
}

TEST(Trainer, StaysFiniteInHalfPrecision) {
  for (const at::ScalarType half : {at::kHalf, at::kBFloat16}) {
    SmallRun run(testing::small_recipe(4, 4, 2), {.half = half});
    run.iterate(30);
    EXPECT_EQ(read_statistics(run.context.tick_statistics).at("Gradients/non_finite").mean, 0) << half;
    for (const auto& [name, tensor] : run.trainer.state())
      EXPECT_TRUE(tensor.isfinite().all().item<bool>()) << name;
  }
}

// One update from zero moments leaves a multiple of the squared gradient in them.
TEST(Trainer, ScalingHalfPrecisionLossesLeavesTheGradientsSize) {
  const auto moments = [](int64_t batch_gpu) {
    Recipe recipe = testing::small_recipe(8, batch_gpu, 2);
    recipe.r1_gamma = recipe.pl_weight = 0;
    SmallRun run(recipe, {.half = at::kHalf});
    run.iterate(1);
    return run.trainer.state().at("G_adam.synthesis.b8.conv1.weight");
  };
  EXPECT_TRUE(is_close(moments(2), moments(8), 0.02));
}

TEST(Trainer, SkipsARegulariserOfZeroWeight) {
  Recipe recipe = testing::small_recipe(4, 4, 2);
  recipe.r1_gamma = recipe.pl_weight = 0;
  SmallRun run(recipe);
  run.iterate(3);
  EXPECT_EQ(run.context.generator_updates, 3);
  EXPECT_EQ(run.context.discriminator_updates, 3);
  EXPECT_FALSE(read_statistics(run.context.tick_statistics).contains("Loss/D/reg"));
}

TEST(Trainer, KeepsTheStrengthWithinItsBounds) {
  for (const auto& [target, bound] : {std::pair(-2.0, 0.6), std::pair(2.0, 0.0)}) {
    Recipe recipe = testing::small_recipe(4, 4, 2);
    recipe.ada = {.target = target, .interval = 1, .kimg = 0.01, .p_max = 0.6};
    SmallRun run(recipe);
    run.iterate(2);
    EXPECT_EQ(run.context.augment_p.item<double>(), bound);
  }
}

TEST(Lecam, PenalisesScoresBeyondTheOtherSidesRunningMean) {
  const at::Tensor sums = LoopContext(at::kCPU).lecam_sums;
  const auto add_iteration = [&](double fake, double real) {
    const Tally tally(at::kCPU, 1);
    tally.record(Statistic::kFakeScore, at::tensor({fake - 1, fake + 1}));
    tally.record(Statistic::kRealScore, at::tensor({real}));
    update_lecam_sums(sums, tally);
  };
  const at::Tensor logits = at::tensor({-3.0, 0.0, 4.0});
  EXPECT_TRUE(lecam_penalties(Origin::kReal, logits, sums).equal(at::zeros_like(logits)));

  add_iteration(-2, 1);
  add_iteration(NAN, 7);
  EXPECT_TRUE(is_close(lecam_penalties(Origin::kReal, logits, sums), at::tensor({0.0, 4.0, 36.0}), 1e-12));
  EXPECT_TRUE(is_close(lecam_penalties(Origin::kFake, logits, sums), at::tensor({16.0, 1.0, 0.0}), 1e-12));

  add_iteration(-2, 2.99);  // (0.99 × 1 + 2.99) / 1.99 = 2
  EXPECT_TRUE(is_close(lecam_penalties(Origin::kFake, logits, sums), at::tensor({25.0, 4.0, 0.0}), 1e-12));
}

TEST(Lecam, KeepsTheScoresOfRealsAndFakesCloser) {
  const auto gap = [](double weight) {
    Recipe recipe = testing::small_recipe(4, 4, 2);
    recipe.augment.reset();
    recipe.r1_gamma = 0;
    recipe.lecam_weight = weight;
    SmallRun run(recipe);
    run.iterate(40);
    const auto statistics = read_statistics(run.context.tick_statistics);
    EXPECT_EQ(statistics.contains("Loss/D/lecam"), weight != 0);
    return statistics.at("Loss/scores/real").mean - statistics.at("Loss/scores/fake").mean;
  };
  EXPECT_LT(gap(3), gap(0) / 2);
}

TEST(LoopContext, KeepsEveryBitThroughJson) {
  SmallRun run(testing::small_recipe(4, 4, 2));
  run.iterate(3);
  run.context.tick_statistics[1][2] = -INFINITY;
  LoopContext loaded(at::kCPU);
  json::parse(json(run.context).dump()).get_to(loaded);
  EXPECT_EQ(json(loaded), json(run.context));
  EXPECT_TRUE(loaded.pl_mean.equal(run.context.pl_mean) &&
              loaded.tick_statistics.equal(run.context.tick_statistics));
}

// Doubles each bucket when it is told to finish, as two equal processes would.
class TwinCommunicator : public launch::Communicator {
 public:
  int size() const override { return 2; }
  std::function<void()> start_sum(const at::Tensor& tensor) override {
    ++started;
    return [tensor, sent = tensor.clone()] { tensor.copy_(sent * 2); };
  }
  int started = 0;
};

TEST(Optimiser, SendsEachBucketOnceItIsComplete) {
  const networks::Discriminator network(testing::small_recipe(4, 4, 2).architecture, {});
  const auto gradients = [&](launch::Communicator& communicator, const std::function<void()>& before_reduce) {
    Optimiser optimiser(network.parameters(), 0, 1, communicator, 1024);
    at::manual_seed(1);
    for (const bool last : {false, true})
      optimiser.backward(network.score(at::randn({2, 3, 8, 8}), at::randn({2, 3}), 2).sum(), last);
    before_reduce();
    optimiser.reduce();
    return optimiser.gradients();
  };
  launch::Communicator alone;
  const networks::NamedTensors single = gradients(alone, [] {});
  TwinCommunicator twins;
  for (const auto& [name, sum] : gradients(twins, [&] { EXPECT_GT(twins.started, 3); })) {
    EXPECT_TRUE(sum.equal(single.at(name) * 2)) << name;
  }
}

TEST(Draws, MixStylesAndPickLabelsAtTheRightRates) {
  const KeyedDraws draws(testing::small_recipe(4, 4, 2), {}, testing::small_labels());
  const Latents latents = draws.latents({Phase::kGmain, 0, 20000}, 4);
  EXPECT_TRUE(is_close(latents.cutoffs.bincount() / 20000, at::tensor({0.0, 0.3, 0.3, 0.3, 0.1}), 0.04));
  EXPECT_TRUE(is_close(latents.labels.mean(0), at::tensor({0.4, 0.3, 0.3}), 0.04));
  EXPECT_FALSE(draws.latents({Phase::kDmain, 0, 4}, 4).z.equal(latents.z.slice(0, 0, 4)));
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
