// What training would ask of a GPU, against its budget.
#include "bench/counts.h"

#include <gmock/gmock.h>

#include "networks/architecture/factory.h"
#include "tests/support/tensors.h"
#include "training/memory.h"

namespace topgan::bench {
namespace {

void expect_within_budget(const std::string& name, double gigabytes, double launches) {
  const Workload workload = workload_named(name);
  const training::Hyperparameters hparams = hyperparameters_of(workload);
  const Activity cycle = count_cycle(hparams, at::kHalf);
  std::cout << describe_counts(name, cycle);
  const auto per_iteration = [](const Activity::Counts& counts) {
    return static_cast<double>(total(counts)) / kCycle;
  };
  EXPECT_LE(per_iteration(cycle.bytes) / 1e9, gigabytes);
  EXPECT_LE(per_iteration(cycle.launches), launches);
  EXPECT_THAT(cycle.waits, ::testing::IsEmpty());
  // No convolution has escaped the count.
  EXPECT_NEAR(per_iteration(cycle.flops) / 1e9, workload.gflop, 0.01 * workload.gflop);

  const double estimate = training::GpuMemory(hparams, {at::kHalf, ops::Implementation::kFast})
                              .peak_tensor_bytes(hparams.batch_gpu);
  EXPECT_GE(estimate, cycle.peak_bytes);
  EXPECT_LE(estimate, 1.25 * static_cast<double>(cycle.peak_bytes));
}

TEST(Counts, OfGpu256AreWithinBudget) { expect_within_budget("gpu256", 58, 1200); }

TEST(Counts, OfGpu1024AreWithinBudget) { expect_within_budget("gpu1024", 64, 1500); }

// The first of two processes, whose gradients go nowhere.
class UnconnectedFirstOfTwo : public launch::SingleProcess {
 public:
  int size() const override { return 2; }
};

// Notes how much of each step's gradient is on its way before the step's last convolution is launched.
class EarlyBytesCounter : public UnconnectedFirstOfTwo {
 public:
  std::function<void()> all_reduce_async(const at::Tensor& tensor) override {
    constexpr int64_t kLargestOtherSum = 10000;
    if (tensor.numel() <= kLargestOtherSum) return [] {};
    const auto is_convolution = [](const auto& entry) {
      return entry.first.starts_with("aten::convolution");
    };
    if (std::ranges::any_of(find_mock_gpu()->take_activity().launches, is_convolution)) early_ = started_;
    started_ += static_cast<double>(tensor.nbytes());
    return [this] {
      if (started_ > 0) early_shares.push_back(early_ / started_);
      early_ = started_ = 0;
    };
  }

  std::vector<double> early_shares;  // By step.

 private:
  double started_ = 0, early_ = 0;
};

TEST(Counts, OfGradientBytesThatLeaveDuringTheBackwardPassReachTwoThirds) {
  for (const char* name : {"gpu256", "gpu1024"}) {
    training::Hyperparameters hparams = hyperparameters_of(workload_named(name));
    hparams.batch *= 2;
    EarlyBytesCounter counter;
    count_cycle(hparams, at::kHalf, counter);
    std::cout << fmt::format("{}, by step: {:.3f}\n", name, fmt::join(counter.early_shares, " "));
    // Of iterations with four steps, three and two. R1 gives D's last bias no gradient, so its buckets wait.
    const auto most = ::testing::Ge(2.0 / 3);
    EXPECT_THAT(counter.early_shares,
                ::testing::ElementsAre(most, most, most, ::testing::_, most, most, most, most, most));
  }
}

TEST(Counts, OfLaunchesGrowLittleWithSeveralProcesses) {
  training::Hyperparameters hparams = hyperparameters_of(workload_named("gpu1024"));
  const int64_t alone = total(count_cycle(hparams, at::kHalf).launches) / kCycle;
  hparams.batch *= 2;
  UnconnectedFirstOfTwo first;
  const int64_t shared = total(count_cycle(hparams, at::kHalf, first).launches) / kCycle;
  std::cout << alone << " launches alone, and " << shared << " in each of two processes\n";
  EXPECT_LE(shared, alone + (alone / 8));
}

// One picture's forward pass, against what a fused kernel must move: its input, its output and the signs.
TEST(Counts, OfFilteredLreluAreNearTheLeastPossible) {
  const MockGpu& mock = *find_mock_gpu();
  const size_t limit = mock.exchange_value_limit(0);
  for (const auto& [name, megabytes] : {std::pair("t_gpu256", 203 + 59), {"r_gpu256", 399 + 119}}) {
    const networks::Compute compute{at::Device(at::kCUDA, 0), at::kFloat, at::kHalf};
    const auto generator =
        networks::make_generator(hyperparameters_of(workload_named(name)).architecture, compute);
    const at::Tensor ws = at::zeros({1, generator->num_ws(), generator->w_dim()}, compute.options());
    mock.take_activity();
    generator->synthesize(ws.requires_grad_());
    const double moved = static_cast<double>(mock.take_activity().bytes.at("filtered_lrelu")) / 1e6;
    std::cout << name << ": " << moved << " MB\n";
    EXPECT_GE(moved, 0.9 * megabytes) << name;
    EXPECT_LE(moved, 1.2 * megabytes) << name;
  }
  mock.exchange_value_limit(limit);
}

TEST(Counts, OfMemoryStayBelowTheEstimateThatChoosesTheMicroBatch) {
  struct Case {
    Workload workload;
    at::ScalarType half;
    ops::Implementation implementation = ops::Implementation::kFast;
  };
  for (const auto& [workload, half, implementation] :
       {Case{{"one image", 256, 4096, 128, 1}, at::kHalf},
        {{"float32", 128, 4096, 128, 4}, at::kFloat},
        {{"wide", 32, 16384, 384, 8}, at::kBFloat16},
        {{"narrow", 128, 1024, 32, 8}, at::kHalf},
        {workload_named("t_gpu256"), at::kHalf},
        {workload_named("r_gpu1024"), at::kHalf},
        {workload_named("t_cpu32"), at::kFloat},
        {{"reference", 64, 2048, 64, 4}, at::kFloat, ops::Implementation::kReference}}) {
    const testing::ImplementationScope scope(implementation);
    training::Hyperparameters hparams = hyperparameters_of(workload);
    hparams.mbstd_group = 1;
    const auto counted = static_cast<double>(count_cycle(hparams, half).peak_bytes);
    const double estimate =
        training::GpuMemory(hparams, {half, implementation}).peak_tensor_bytes(hparams.batch_gpu);
    std::cout << workload.name << ": " << estimate / counted << '\n';
    EXPECT_GE(estimate, counted) << workload.name;
    EXPECT_LE(estimate, 1.6 * counted) << workload.name;
  }
}

}  // namespace
}  // namespace topgan::bench
