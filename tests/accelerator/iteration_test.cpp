// Whole training iterations on the stand-in accelerator.
#include <gmock/gmock.h>

#include "bench/stand_in/kernel_scope.h"
#include "networks/pretrained/dinov2.h"
#include "ops/upfirdn2d.h"
#include "tests/networks/pretrained/tiny_networks.h"
#include "tests/ops/derivatives.h"
#include "tests/ops/emulator/emulator.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"
#include "tests/training/small_run.h"

namespace topgan::testing {
namespace {

using bench::Activity;
using bench::KernelScope;
using bench::make_stand_in_recorder;
using bench::stand_in;
using bench::take_activity;
using bench::total;
using ::testing::IsEmpty;
using training::Hyperparameters;

struct Trained {
  networks::NamedTensors state;  // On the CPU.
  Activity activity;
};

Trained train(const Hyperparameters& hparams, const networks::Compute& compute, int iterations,
              launch::Communicator&& processes = launch::SingleProcess(),
              std::unique_ptr<ops::GraphRecorder> recorder = nullptr) {
  const ScratchFolder folder;
  if (hparams.is_vision_aided) write_tiny_dinov2(folder.path());
  training::Trainer trainer(hparams, compute, processes, small_labels(),
                            hparams.is_vision_aided
                                ? std::make_shared<const networks::Dinov2>(folder.path(), compute.device)
                                : nullptr);
  if (recorder) trainer.replay_with(std::move(recorder));
  training::LoopContext& context = prepare_context(trainer, hparams);
  std::vector<data::RealBatch> batches;
  for (int i = 0; i < iterations; ++i) batches.push_back(small_reals(hparams, processes, i, compute.device));

  take_activity();
  for (const data::RealBatch& reals : batches) trainer.iterate(reals);
  Trained trained{.activity = take_activity()};
  for (const auto& [name, tensor] : trainer.state_dict().tensors) trained.state[name] = tensor.detach().cpu();
  trained.state["statistics"] = context.tick_statistics.cpu();
  trained.state["augment_p"] = context.augment_p.cpu();
  return trained;
}

void expect_the_cpus_result_without_a_wait(const Hyperparameters& hparams, int iterations) {
  const Trained got = train(hparams, {stand_in(), at::kDouble, at::kDouble}, iterations);
  // The reference ops upload their filters and read the warp's margins back.
  if (ops::implementation() == ops::Implementation::kFast) {
    EXPECT_THAT(got.activity.waits, IsEmpty());
  }
  for (const auto& [name, expected] :
       train(hparams, {at::kCPU, at::kDouble, at::kDouble}, iterations).state) {
    EXPECT_TRUE(is_close(got.state.at(name), expected, 1e-9)) << name;
  }
}

TEST(Iterations, GiveTheCpusResultAndNeverWaitForTheDevice) {
  const KernelScope kernels;
  on_both_paths([] {
    expect_the_cpus_result_without_a_wait(small_hyperparameters(4, 4, 2), 4);
    expect_the_cpus_result_without_a_wait(small_hyperparameters(4, 2, 2), 4);
  });
}

TEST(Iterations, DoSoThroughTheCudaKernelsToo) {
  const KernelScope kernels(ops::emulated::kBackend);
  expect_the_cpus_result_without_a_wait(small_hyperparameters(2, 2, 2), 1);
}

TEST(Iterations, DoSoOnRectanglesWithAlpha) {
  const KernelScope kernels(ops::emulated::kBackend);
  Hyperparameters hparams = small_hyperparameters(2, 2, 2);
  hparams.architecture.image = image_spec_of({10, 6}, 4, 3);
  expect_the_cpus_result_without_a_wait(hparams, 1);
}

TEST(Iterations, WithASecondDiscriminatorNeverWaitAndCanBeReplayed) {
  const KernelScope kernels;
  Hyperparameters hparams = small_hyperparameters(4, 4, 2);
  hparams.is_vision_aided = true;
  const Trained plain = train(hparams, {stand_in()}, 4);
  EXPECT_THAT(plain.activity.waits, IsEmpty());
  const Trained replayed = train(hparams, {stand_in()}, 4, launch::SingleProcess(), make_stand_in_recorder());
  for (const auto& [name, tensor] : plain.state) EXPECT_TRUE(replayed.state.at(name).equal(tensor)) << name;
  const char* moments = "D_vision_adam.head1.projection.weight";
  EXPECT_TRUE(is_close(train(hparams, {stand_in()}, 1).state.at(moments),
                       train(hparams, {}, 1).state.at(moments), 0.01));
}

TEST(Iterations, StayFiniteInHalfPrecision) {
  const KernelScope kernels;
  for (const at::ScalarType half : {at::kHalf, at::kBFloat16}) {
    const Trained trained = train(small_hyperparameters(4, 4, 2), {stand_in(), at::kFloat, half}, 4);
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
TEST(Iterations, ReplayedFromGraphsGiveTheSameBits) {
  const KernelScope kernels;
  const networks::Compute compute{stand_in(), at::kFloat, at::kHalf};
  const auto expect_same = [](const Trained& replayed, const Trained& plain) {
    EXPECT_THAT(replayed.activity.waits, IsEmpty());
    for (const auto& [name, tensor] : plain.state) EXPECT_TRUE(replayed.state.at(name).equal(tensor)) << name;
  };
  Hyperparameters hparams = small_hyperparameters(8, 8, 2);
  hparams.topk.gamma = 0.9;
  expect_same(train(hparams, compute, 7, launch::SingleProcess(), make_stand_in_recorder()),
              train(hparams, compute, 7));
  hparams.batch_gpu = 4;
  expect_same(train(hparams, compute, 7, FirstOfTwo(), make_stand_in_recorder()),
              train(hparams, compute, 7, FirstOfTwo()));
}

// As Gloo does with a GPU's tensor, even for one process.
class AloneThroughTheHost : public launch::SingleProcess {
 public:
  std::function<void()> all_reduce_async(const at::Tensor& tensor) override {
    return [tensor] { tensor.copy_(tensor.cpu()); };
  }
};

TEST(Iterations, AreRecordedForOneProcessOverGloo) {
  const KernelScope kernels;
  const Hyperparameters hparams = small_hyperparameters(4, 4, 2);
  const Trained replayed = train(hparams, {stand_in()}, 3, AloneThroughTheHost(), make_stand_in_recorder());
  for (const auto& [name, tensor] : train(hparams, {stand_in()}, 3).state)
    EXPECT_TRUE(replayed.state.at(name).equal(tensor)) << name;
}

// Notes each run of a phase's passes by its number of launches, or by 0 if it is not being recorded.
class NotingRecorder final : public ops::GraphRecorder {
 public:
  explicit NotingRecorder(std::vector<int64_t>& notes) : notes_(notes) {}

  void run_aside(const std::function<void()>& work) override {
    notes_.push_back(0);
    recorder_->run_aside(work);
  }
  void begin() override {
    take_activity();
    recorder_->begin();
  }
  std::function<void()> end() override {
    notes_.back() = total(take_activity().operations);
    return recorder_->end();
  }

 private:
  std::vector<int64_t>& notes_;
  std::unique_ptr<ops::GraphRecorder> recorder_ = make_stand_in_recorder();
};

// A plain run after the first recording could not use the graphs' memory, and would need as much again.
TEST(Iterations, AreRecordedInOneOrderWhereverARunResumes) {
  const KernelScope kernels;
  Hyperparameters hparams = small_hyperparameters(2, 2, 2);
  hparams.d_reg_interval = 4;
  hparams.topk = {};
  const auto from_the_first_recording = [&](int64_t first_iteration) {
    std::vector<int64_t> notes;
    launch::SingleProcess alone;
    training::Trainer trainer(hparams, {stand_in()}, alone, small_labels());
    trainer.replay_with(std::make_unique<NotingRecorder>(notes));
    training::LoopContext& context = prepare_context(trainer, hparams);
    context.iteration = first_iteration;
    while (context.iteration <= (first_iteration == 0 ? 4 : 8))
      trainer.iterate(small_reals(hparams, alone, 0, stand_in()));
    return std::vector(std::ranges::find_if(notes, [](int64_t launches) { return launches > 0; }),
                       notes.end());
  };
  const std::vector<int64_t> afresh = from_the_first_recording(0);
  EXPECT_THAT(afresh, ::testing::AllOf(::testing::SizeIs(4), ::testing::Each(::testing::Gt(0))));
  for (const int64_t iteration : {1, 3}) EXPECT_EQ(from_the_first_recording(iteration), afresh) << iteration;
}

// The filter and its adjoint are one convolution each, whatever the number of channels.
TEST(ReferenceFir, ComputesNoGradientOfItsFilter) {
  const ImplementationScope scope(ops::Implementation::kReference);
  const at::Tensor x = at::randn({2, 8, 6, 6}).to(stand_in());
  take_activity();
  derivatives([](const Tensors& in) { return ops::upsample2d(in[0], ops::Filter({1, 3, 3, 1})); }, {x},
              at::ones({2, 8, 12, 12}, x.options()));
  Activity::Counts operations = take_activity().operations;
  EXPECT_EQ(operations["aten::convolution"] + operations["aten::convolution_backward"], 4);
}

}  // namespace
}  // namespace topgan::testing
