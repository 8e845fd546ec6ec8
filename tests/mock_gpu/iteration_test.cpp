// Whole training iterations on a mock GPU.
#include <gmock/gmock.h>

#include "networks/pretrained/dinov2.h"
#include "ops/upfirdn2d.h"
#include "tests/mock_gpu/on_mock.h"
#include "tests/networks/pretrained/tiny_networks.h"
#include "tests/ops/derivatives.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"
#include "tests/training/small_run.h"

namespace topgan::testing {
namespace {

using ::testing::IsEmpty;
using training::Hyperparameters;

constexpr bool kWithGraphs = true;

struct Trained {
  networks::NamedTensors state;  // On the CPU.
  Activity activity;
};

Trained train(const Hyperparameters& hparams, const networks::Compute& compute, int iterations,
              launch::Communicator&& processes = launch::SingleProcess(), bool has_graphs = false) {
  const ScratchFolder folder;
  if (hparams.is_vision_aided) write_tiny_dinov2(folder.path());
  training::Trainer trainer(hparams, compute, processes, small_labels(),
                            hparams.is_vision_aided
                                ? std::make_shared<const networks::Dinov2>(folder.path(), compute.device)
                                : nullptr);
  if (has_graphs) trainer.use_cuda_graphs();
  training::LoopContext& context = prepare_context(trainer, hparams);
  std::vector<data::RealBatch> batches;
  for (int i = 0; i < iterations; ++i) batches.push_back(small_reals(hparams, processes, i, compute.device));

  take_activity();
  for (const data::RealBatch& reals : batches) {
    // Recording waits for the device, so with graphs only the last iteration counts.
    if (has_graphs) take_activity();
    trainer.iterate(reals);
  }
  Trained trained{.activity = take_activity()};
  for (const auto& [name, tensor] : trainer.state_dict().tensors) trained.state[name] = tensor.detach().cpu();
  trained.state["statistics"] = context.tick_statistics.cpu();
  trained.state["augment_p"] = context.augment_p.cpu();
  return trained;
}

void expect_the_cpus_result_without_a_wait(const Hyperparameters& hparams, int iterations) {
  const Trained got = train(hparams, {kGpu, at::kDouble, at::kDouble}, iterations);
  // The reference ops upload their filters and read the warp's margins back.
  if (ops::implementation() == ops::Implementation::kFast) {
    EXPECT_THAT(got.activity.waits, IsEmpty());
  }
  for (const auto& [name, expected] :
       train(hparams, {at::kCPU, at::kDouble, at::kDouble}, iterations).state) {
    EXPECT_TRUE(is_close(got.state.at(name), expected, 1e-9)) << name;
  }
}

TEST(IterationsOnMockGpu, GiveTheCpusResultAndNeverWaitForTheDevice) {
  on_both_paths([] {
    expect_the_cpus_result_without_a_wait(small_hyperparameters(4, 4, 2), 4);
    expect_the_cpus_result_without_a_wait(small_hyperparameters(4, 2, 2), 4);
  });
}

TEST(IterationsOnMockGpu, DoSoOnRectanglesWithAlpha) {
  Hyperparameters hparams = small_hyperparameters(2, 2, 2);
  hparams.architecture.image = ImageSpec{{10, 6}, 4, 3};
  expect_the_cpus_result_without_a_wait(hparams, 1);
}

TEST(IterationsOnMockGpu, WithASecondDiscriminatorNeverWaitAndCanBeReplayed) {
  Hyperparameters hparams = small_hyperparameters(4, 4, 2);
  hparams.is_vision_aided = true;
  const Trained plain = train(hparams, {kGpu}, 4);
  EXPECT_THAT(plain.activity.waits, IsEmpty());
  const Trained replayed = train(hparams, {kGpu}, 4, launch::SingleProcess(), kWithGraphs);
  for (const auto& [name, tensor] : plain.state) EXPECT_TRUE(replayed.state.at(name).equal(tensor)) << name;
  const char* moments = "D_vision_adam.head1.projection.weight";
  EXPECT_TRUE(
      is_close(train(hparams, {kGpu}, 1).state.at(moments), train(hparams, {}, 1).state.at(moments), 0.01));
}

// G's step is recorded twice, with and without the heads, and D's step reads the fakes of either.
TEST(IterationsOnMockGpu, WithSharedFakesAndLazyHeadsNeverWaitAndCanBeReplayed) {
  Hyperparameters hparams = made_thrifty(small_hyperparameters(4, 2, 2));
  hparams.is_vision_aided = true;
  const Trained plain = train(hparams, {kGpu}, 6);
  EXPECT_THAT(plain.activity.waits, IsEmpty());
  const Trained replayed = train(hparams, {kGpu}, 6, launch::SingleProcess(), kWithGraphs);
  for (const auto& [name, tensor] : plain.state) EXPECT_TRUE(replayed.state.at(name).equal(tensor)) << name;
}

// Gamma falls after the steps have been recorded.
TEST(IterationsOnMockGpu, WithTheRelativisticLossNeverWaitAndCanBeReplayed) {
  const Hyperparameters hparams = made_relativistic(small_hyperparameters(4, 2, 2));
  expect_the_cpus_result_without_a_wait(hparams, 3);
  const Trained plain = train(hparams, {kGpu}, 5);
  const Trained replayed = train(hparams, {kGpu}, 5, launch::SingleProcess(), kWithGraphs);
  for (const auto& [name, tensor] : plain.state) EXPECT_TRUE(replayed.state.at(name).equal(tensor)) << name;
}

// The blur changes, and then ends, after the steps have been recorded.
TEST(IterationsOnMockGpu, WithStylegan3NeverWaitAndCanBeReplayed) {
  for (const bool is_r : {false, true}) {
    Hyperparameters hparams = made_stylegan3(small_hyperparameters(2, 2, 2), is_r);
    expect_the_cpus_result_without_a_wait(hparams, 2);
    hparams.blur.kimg = 0.008;
    const networks::Compute compute{kGpu, at::kFloat, at::kHalf};
    const Trained plain = train(hparams, compute, 6);
    const Trained replayed = train(hparams, compute, 6, launch::SingleProcess(), kWithGraphs);
    for (const auto& [name, tensor] : plain.state) EXPECT_TRUE(replayed.state.at(name).equal(tensor)) << name;
  }
}

TEST(IterationsOnMockGpu, StayFiniteInHalfPrecision) {
  for (const at::ScalarType half : {at::kHalf, at::kBFloat16}) {
    const Trained trained = train(small_hyperparameters(4, 4, 2), {kGpu, at::kFloat, half}, 4);
    EXPECT_THAT(trained.activity.waits, IsEmpty());
    for (const auto& [name, tensor] : trained.state)
      EXPECT_TRUE(tensor.isfinite().all().item<bool>()) << name;
  }
}

// The first of two processes, whose partner always brings 0.25.
class FirstOfTwo : public launch::SingleProcess {
 public:
  int size() const override { return 2; }
  std::function<void()> all_reduce_async(const at::Tensor& tensor) override {
    return [tensor] { tensor.add_(0.25); };
  }
};

// In these iterations the reals, the draws, k, the strength and pl_mean all change after the phases were
// recorded.
TEST(IterationsOnMockGpu, ReplayedFromGraphsGiveTheSameBits) {
  const networks::Compute compute{kGpu, at::kFloat, at::kHalf};
  const auto expect_same = [](const Trained& replayed, const Trained& plain) {
    EXPECT_THAT(replayed.activity.waits, IsEmpty());
    EXPECT_GE(replayed.activity.launches.at("a graph"), 4);
    for (const auto& [name, tensor] : plain.state) EXPECT_TRUE(replayed.state.at(name).equal(tensor)) << name;
  };
  Hyperparameters hparams = small_hyperparameters(8, 8, 2);
  hparams.topk.gamma = 0.9;
  expect_same(train(hparams, compute, 7, launch::SingleProcess(), kWithGraphs), train(hparams, compute, 7));
  hparams.batch_gpu = 4;
  expect_same(train(hparams, compute, 7, FirstOfTwo(), kWithGraphs),
              train(hparams, compute, 7, FirstOfTwo()));
}

// As a GPU's tensor goes over Gloo, even for one process.
class AloneThroughTheHost : public launch::SingleProcess {
 public:
  std::function<void()> all_reduce_async(const at::Tensor& tensor) override {
    return [tensor] { tensor.copy_(tensor.cpu()); };
  }
};

TEST(IterationsOnMockGpu, AreRecordedForOneProcessOverGloo) {
  const Hyperparameters hparams = small_hyperparameters(4, 4, 2);
  const Trained replayed = train(hparams, {kGpu}, 3, AloneThroughTheHost(), kWithGraphs);
  for (const auto& [name, tensor] : train(hparams, {kGpu}, 3).state)
    EXPECT_TRUE(replayed.state.at(name).equal(tensor)) << name;
}

// A plain run after the first recording could not use the graphs' memory, and would need as much again.
TEST(IterationsOnMockGpu, AreRecordedInOneOrderWhereverARunResumes) {
  Hyperparameters hparams = small_hyperparameters(2, 2, 2);
  hparams.d_reg_interval = 4;
  hparams.topk = {};
  const auto launches_by_graph = [&](int64_t first_iteration) {
    launch::SingleProcess alone;
    training::Trainer trainer(hparams, {kGpu}, alone, small_labels());
    trainer.use_cuda_graphs();
    training::LoopContext& context = prepare_context(trainer, hparams);
    context.iteration = first_iteration;
    std::vector<int64_t> graphs;
    while (context.iteration <= (first_iteration == 0 ? 4 : 8)) {
      trainer.iterate(small_reals(hparams, alone, 0, kGpu));
      Activity activity = take_activity();
      graphs.insert(graphs.end(), activity.graphs.begin(), activity.graphs.end());
      EXPECT_TRUE(graphs.empty() || !activity.launches.contains("aten::convolution")) << context.iteration;
    }
    return graphs;
  };
  const std::vector<int64_t> afresh = launches_by_graph(0);
  EXPECT_THAT(afresh, ::testing::AllOf(::testing::SizeIs(4), ::testing::Each(::testing::Gt(0))));
  for (const int64_t iteration : {1, 3}) EXPECT_EQ(launches_by_graph(iteration), afresh) << iteration;
}

// The filter and its adjoint are one convolution each, whatever the number of channels.
TEST(ReferenceFirOnMockGpu, ComputesNoGradientOfItsFilter) {
  const ImplementationScope scope(ops::Implementation::kReference);
  const at::Tensor x = at::randn({2, 8, 6, 6}).to(kGpu);
  take_activity();
  derivatives([](const Tensors& in) { return ops::upsample2d(in[0], ops::Filter({1, 3, 3, 1})); }, {x},
              at::ones({2, 8, 12, 12}, x.options()));
  Activity::Counts launches = take_activity().launches;
  EXPECT_EQ(launches["aten::convolution"] + launches["aten::convolution_backward"], 4);
}

}  // namespace
}  // namespace topgan::testing
