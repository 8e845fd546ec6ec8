// Training on as many threads as a large machine has.
#include "ops/threads.h"

#include <ATen/Parallel.h>
#include <c10/util/ScopeExit.h>
#include <gmock/gmock.h>
#include <torch/csrc/autograd/autograd.h>

#include "bench/workloads.h"
#include "networks/architecture/factory.h"
#include "ops/cpu/work_split.h"
#include "tests/support/tensors.h"
#include "training/step.h"
#include "training/trainer.h"

namespace topgan::training {
namespace {

constexpr int kThreads = 64;

auto use_threads(int count) {
  const int before = at::get_num_threads();
  at::set_num_threads(count);
  return c10::make_scope_exit([before] { at::set_num_threads(before); });
}

// The first iteration runs every phase.
networks::NamedTensors after_iterations(
    int count, const Hyperparameters& hparams, const networks::Compute& compute = {},
    const std::function<void()>& before = [] {}) {
  launch::SingleProcess alone;
  Trainer trainer(hparams, compute, alone, data::LabelTable());
  trainer.context().augment_p.fill_(0.6);
  const ImageSize size = hparams.architecture.image.size;
  at::manual_seed(1);
  const data::RealBatch reals{
      at::randint(256, {hparams.batch, size.height, size.width, 3}, at::kByte).permute({0, 3, 1, 2})};
  before();
  for (int i = 0; i < count; ++i) trainer.iterate(reals);
  return trainer.state_dict().tensors;
}

class Workloads : public ::testing::TestWithParam<const char*> {};

TEST_P(Workloads, GiveEachOf64ThreadsAnEqualPieceInEveryKernel) {
  static std::vector<ops::WorkSplit> splits;
  const auto threads = use_threads(kThreads);
  const auto stop_observing = c10::make_scope_exit([] { ops::work_split_observer = nullptr; });
  after_iterations(1, bench::hyperparameters_of(bench::workload_named(GetParam())), {}, [] {
    splits.clear();
    ops::work_split_observer = [](const ops::WorkSplit& split) { splits.push_back(split); };
  });

  std::set<std::string> kernels;
  std::vector<std::string> uneven;
  for (const auto& [kernel, elements, units, largest_piece] : splits) {
    kernels.insert(kernel);
    const double pieces = static_cast<double>(units) / static_cast<double>(largest_piece);
    const auto wanted = static_cast<double>(std::clamp<int64_t>(elements / ops::kGrainSize, 1, kThreads));
    EXPECT_GE(pieces, 0.5 * wanted) << kernel << " on " << elements << " elements";
    if (pieces < 0.75 * wanted) uneven.emplace_back(kernel);
  }
  EXPECT_THAT(kernels, ::testing::IsSupersetOf({"adam_update", "blur_bias_act", "convolution", "pointwise",
                                                "random_fill", "scale_weights", "upfirdn2d", "warp"}));
  // The minibatch statistic gives D's 4×4 layer one channel more than whole vectors hold, in its data
  // gradients.
  EXPECT_THAT(uneven, ::testing::Each("convolution"));
  EXPECT_LE(uneven.size(), 4);
}

INSTANTIATE_TEST_SUITE_P(Threads, Workloads, ::testing::Values("cpu32", "cpu128", "cpu256"),
                         [](const auto& workload) { return std::string(workload.param); });

// Which thread takes over which piece differs from run to run.
TEST(Threads, RepeatBitForBitAndAgreeWithOne) {
  Hyperparameters hparams = bench::hyperparameters_of({"", 64, 2048, 48, 4});
  hparams.g_learning_rate = hparams.d_learning_rate = 0;
  const auto on = [&](int count) {
    const auto threads = use_threads(count);
    return after_iterations(1, hparams);
  };
  const auto gradient_sizes = [](const networks::NamedTensors& state) {
    std::vector<at::Tensor> sizes;
    for (const auto& [name, tensor] : state) {
      if (name.find("_adam.") != std::string::npos) sizes.push_back(tensor.flatten().sqrt());
    }
    return at::cat(sizes);
  };
  const at::Tensor alone = gradient_sizes(on(1));
  for (const int count : {3, kThreads}) {
    const at::Tensor first = gradient_sizes(on(count));
    EXPECT_TRUE(first.equal(gradient_sizes(on(count)))) << count;
    EXPECT_TRUE(testing::is_close(first, alone, 1e-2)) << count;
  }
}

TEST(Threads, WithSharesOfTheBatchRepeatBitForBitAndAgreeWithOne) {
  Hyperparameters plain = bench::hyperparameters_of({"", 16, 256, 16, 24});
  plain.mbstd_group = 2;
  plain.architecture.generator.z_dim = plain.architecture.generator.w_dim = 16;
  Hyperparameters coupled = plain;
  coupled.topk = {0.5};
  coupled.loss = kRelativisticLoss;
  Hyperparameters accumulated = coupled;
  accumulated.batch_gpu = 12;
  accumulated.shares_fakes = true;
  const networks::Compute exact{.real = at::kDouble};
  for (const Hyperparameters& hparams : {plain, coupled, accumulated}) {
    const auto on = [&](int count) {
      const auto threads = use_threads(count);
      EXPECT_EQ(threads_with_shares(*networks::make_generator(hparams.architecture, exact, 0), 12, 2), count);
      return after_iterations(2, hparams, exact);
    };
    const networks::NamedTensors alone = on(1);
    for (const int count : {2, 3}) {
      const networks::NamedTensors first = on(count);
      for (const auto& [name, tensor] : on(count)) {
        EXPECT_TRUE(tensor.equal(first.at(name))) << name << " on " << count;
        EXPECT_TRUE(tensor.to(at::kDouble).allclose(alone.at(name).to(at::kDouble), 1e-7, 1e-9))
            << name << " on " << count;
      }
    }
  }
}

// Its weight gradient has barriers, at which it would wait for ever if it counted on the other threads.
TEST(Threads, SideBySideCanEachCallOneDnn) {
  const auto threads = use_threads(2);
  at::manual_seed(1);
  const at::Tensor images = at::randn({8, 32, 16, 16});
  const at::Tensor weight = at::randn({16, 32, 3, 3}).requires_grad_();
  const auto gradient = [&] {
    return torch::autograd::grad({at::conv2d(images, weight).square().sum()}, {weight})[0];
  };
  std::array<at::Tensor, 2> gradients;
  ops::run_side_by_side(2, [&](int64_t thread) {
    EXPECT_EQ(at::get_num_threads(), 1);
    gradients.at(thread) = gradient();
  });
  EXPECT_EQ(at::get_num_threads(), 2);
  for (const at::Tensor& found : gradients) EXPECT_TRUE(testing::is_close(found, gradient(), 1e-5));
}

}  // namespace
}  // namespace topgan::training
