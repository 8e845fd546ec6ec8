// What training would ask of a GPU, against its budget.
#include "bench/counts.h"

#include <gmock/gmock.h>

#include "job/options/gpu_memory.h"
#include "tests/support/tensors.h"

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

  const double estimate =
      job::peak_tensor_bytes(hparams, {at::kHalf, ops::Implementation::kFast}, hparams.batch_gpu);
  EXPECT_GE(estimate, cycle.peak_bytes);
  EXPECT_LE(estimate, 1.25 * static_cast<double>(cycle.peak_bytes));
}

TEST(Counts, OfGpu256AreWithinBudget) { expect_within_budget("gpu256", 70, 1200); }

TEST(Counts, OfGpu1024AreWithinBudget) { expect_within_budget("gpu1024", 75, 1500); }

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
        {{"reference", 64, 2048, 64, 4}, at::kFloat, ops::Implementation::kReference}}) {
    const testing::ImplementationScope scope(implementation);
    training::Hyperparameters hparams = hyperparameters_of(workload);
    hparams.mbstd_group = 1;
    const auto counted = static_cast<double>(count_cycle(hparams, half).peak_bytes);
    const double estimate = job::peak_tensor_bytes(hparams, {half, implementation}, hparams.batch_gpu);
    std::cout << workload.name << ": " << estimate / counted << '\n';
    EXPECT_GE(estimate, counted) << workload.name;
    EXPECT_LE(estimate, 1.6 * counted) << workload.name;
  }
}

}  // namespace
}  // namespace topgan::bench
