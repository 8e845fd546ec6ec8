// The real `train` on several mock GPUs.
#include <csignal>

#include "io/safetensors.h"
#include "networks/checkpoint/tensor_bytes.h"
#include "tests/mock_gpu/on_mock.h"
#include "tests/support/cluster.h"
#include "tests/support/tensors.h"

namespace topgan::testing {
namespace {

using ::testing::UnorderedElementsAre;

class JobOnMockGpus : public TrainTest {
 protected:
  // Within 6 iterations k falls, and each regulariser runs again after the first.
  Command headline(const Words& more) const {
    return train({"--gpus=2", "--topk=0.97", "--topk-epoch-kimg=0.002", "--cond", "--initstrength=0.5",
                  "--g-reg-interval=2", "--d-reg-interval=3", "--kimg=0.048", "--deterministic"},
                 more);
  }

  // With a rate that moves no weight, Adam's moments are a sum of all the run's squared gradients.
  void expect_the_cpus_gradients(const Words& more, const std::string& connection) {
    Words flags = {"--precision=fp32", "--lrate=1e-20", batch, fmt::format("--gpus={}", cards)};
    ASSERT_TRUE(ended(run(headline({flags[0], flags[1], batch, "--gpus=1", "--outdir=cpu"})), 0));
    flags.insert(flags.end(), more.begin(), more.end());
    outcome = run(on_mock(headline(flags), {{"MOCKGPU_COUNT", fmt::to_string(cards)}}));
    ASSERT_TRUE(ended(outcome, 0, {"on a GPU each, over " + connection, "fast (cuda)"}));
    EXPECT_THAT(summarised(outcome, "card"), ::testing::SizeIs(cards));
    EXPECT_THAT(logged(run_folder(), "Loss/scores/dropped", "num"), ::testing::Contains(::testing::Gt(0)));

    const io::ArrayFile got = io::read_safetensors(last_snapshot(run_folder()));
    const io::ArrayFile expected = io::read_safetensors(last_snapshot(run_folder(0, "cpu")));
    int compared = 0;
    for (const auto& [name, moments] : expected.arrays) {
      if (name.find("_adam.") == std::string::npos) continue;
      ++compared;
      EXPECT_TRUE(is_close(networks::tensor_of(got.arrays.at(name)).sqrt(),
                           networks::tensor_of(moments).sqrt(), 1e-3))
          << name;
    }
    EXPECT_GT(compared, 20);
  }

  // As srun --gpus-per-task=1 starts them. Returns the outcomes by rank.
  std::array<Outcome, 2> with_a_card_for_each_task(const Command& command, Variables variables,
                                                   const std::array<const char*, 2>& visible = {"0",
                                                                                                "1"}) const {
    const int port = free_port();
    const auto task = [&](int rank) {
      variables["CUDA_VISIBLE_DEVICES"] = visible.at(rank);
      return under_srun(on_mock(command, variables),
                        {.port = port, .rank = rank, .nodes = 1, .tasks_per_node = 2});
    };
    Process first(task(0));
    Process second(task(1));
    return {first.wait(), second.wait()};
  }

  std::string batch = "--batch=8";
  int cards = 2;
  Outcome outcome;
};

TEST_F(JobOnMockGpus, HasTheCpusGradients) {
  expect_the_cpus_gradients({}, "NCCL");
  EXPECT_THAT(summarised(outcome, "graphs"), UnorderedElementsAre(0, 0));
}

TEST_F(JobOnMockGpus, HasTheCpusGradientsWithGraphs) {
  expect_the_cpus_gradients({"--cuda-graphs"}, "NCCL");
  EXPECT_THAT(summarised(outcome, "graphs"), UnorderedElementsAre(::testing::Ge(4), ::testing::Ge(4)));
}

// The three get 4, 8 and 8 images, each with its own pictures from the loader.
TEST_F(JobOnMockGpus, HasTheCpusGradientsInUnevenShares) {
  batch = "--batch=20";
  cards = 3;
  expect_the_cpus_gradients({"--batch-gpu=4", "--cuda-graphs"}, "NCCL");
}

// The mock ends a process that opens a context on another's card.
TEST_F(JobOnMockGpus, HasTheCpusGradientsOverGloo) {
  expect_the_cpus_gradients({"--backend=gloo", "--cuda-graphs"}, "Gloo");
}

TEST_F(JobOnMockGpus, EndsWhenARankIsKilledAndResumesBitForBit) {
  Process job(on_mock(headline({"--auto-resume", "--snap=1", "--kimg=1000"})));
  job.wait_for_line("tick 2 ");
  const std::vector<pid_t> ranks = job.children();
  kill(ranks.at(1), SIGKILL);
  const Outcome killed = job.wait();
  EXPECT_TRUE(ended(killed, 1, {"process 1 (cuda:1) was killed by SIGKILL", "machine's own memory"}));
  EXPECT_EQ(occurrences(killed.output, "--batch-gpu"), 0) << killed.output;
  EXPECT_FALSE(is_running(ranks.at(0)));

  const std::string kimg =
      fmt::format("--kimg={}", static_cast<double>(saved_images(run_folder()).back() + 24) / 1000);
  ASSERT_TRUE(ended(run(on_mock(headline({"--auto-resume", "--snap=1", kimg}))), 0, {"Continuing from"}));
  ASSERT_TRUE(ended(run(on_mock(headline({"--outdir=unbroken", kimg}))), 0));
  EXPECT_TRUE(have_same_state(last_snapshot(run_folder()), last_snapshot(run_folder(0, "unbroken"))));
  EXPECT_TRUE(have_same_ticks(run_folder(), run_folder(0, "unbroken")));
}

// The second tick never ends, so the ranks learn of the signal from a question that they asked ahead.
TEST_F(JobOnMockGpus, StopsWithinATickAtOneRanksSignalAndResumesBitForBit) {
  Process job(on_mock(headline({"--auto-resume", "--tick=1000", "--kimg=1000", "--save-minutes=1e-9"})));
  job.wait_for_line("tick 0 ");
  wait_until([&] { return saved_images(run_folder()).size() > 1; });
  kill(job.children().at(1), SIGTERM);
  ASSERT_TRUE(ended(job.wait(), 128 + SIGTERM, {"over NCCL", "Saved in"}));

  const std::string kimg =
      fmt::format("--kimg={}", static_cast<double>(saved_images(run_folder()).back() + 24) / 1000);
  ASSERT_TRUE(ended(run(on_mock(headline({"--auto-resume", "--tick=1000", kimg}))), 0, {"Continuing from"}));
  ASSERT_TRUE(ended(run(on_mock(headline({"--outdir=unbroken", "--tick=1000", kimg}))), 0));
  EXPECT_TRUE(have_same_state(last_snapshot(run_folder()), last_snapshot(run_folder(0, "unbroken"))));
}

TEST_F(JobOnMockGpus, TakesOnlyTheVisibleCards) {
  const Command job = headline({"--kimg=0.008"});
  const Outcome on_two = run(on_mock(job, {{"MOCKGPU_COUNT", "4"}, {"CUDA_VISIBLE_DEVICES", "3,1"}}));
  EXPECT_TRUE(ended(on_two, 0));
  EXPECT_THAT(summarised(on_two, "card"), UnorderedElementsAre(1, 3));
  EXPECT_TRUE(ended(run(on_mock(job, {{"CUDA_VISIBLE_DEVICES", "1"}})), 2, {"but 1 is visible"}));
  EXPECT_TRUE(ended(run(on_mock(job, {{"CUDA_VISIBLE_DEVICES", ""}})), 2, {"none is visible"}));
}

TEST_F(JobOnMockGpus, WithOneVisibleCardForEachTaskGivesTheLaunchersBits) {
  const auto [first, second] = with_a_card_for_each_task(headline({"--kimg=0.016"}), {});
  ASSERT_TRUE(ended(first, 0, {"from srun on a GPU each, over NCCL", "card 0,"}));
  ASSERT_TRUE(ended(second, 0, {"card 1,"}));
  ASSERT_TRUE(ended(run(on_mock(headline({"--kimg=0.016", "--outdir=launched"}))), 0));
  EXPECT_TRUE(have_same_state(last_snapshot(run_folder()), last_snapshot(run_folder(0, "launched"))));
}

TEST_F(JobOnMockGpus, RefusesATaskThatSeesNoCard) {
  Command job = headline({});
  std::erase(job.arguments, "--device=cpu");
  const auto [first, second] = with_a_card_for_each_task(job, {}, {"0", ""});
  EXPECT_TRUE(ended({first.status, first.output + second.output}, 2, {"others see none"}));
  EXPECT_EQ(second.status, 2);
}

// The first card would take its whole share of 1,024 images at once, and the second could not.
TEST_F(JobOnMockGpus, FitsTheSmallestCardEvenIfRankZeroCannotSeeIt) {
  const Command job = train(
      {"--resolution=64", "--cbase=4096", "--cmax=64", "--batch=2048", "--kimg=0.001", "--vision-aided=0"});
  const Variables sizes = {{"MOCKGPU_MIB", "81000,5000"}, {"MOCKGPU_VALUE_LIMIT", "500000"}};
  const auto [first, second] = with_a_card_for_each_task(job, sizes);
  EXPECT_TRUE(ended(first, 0, {"1024 per process, in micro-batches of 256"}));
  EXPECT_TRUE(ended(second, 0));

  Command launched = on_mock(job, sizes);
  launched.arguments.insert(launched.arguments.end(), {"--gpus=2", "--dry-run"});
  EXPECT_TRUE(ended(run(launched), 0, {"in micro-batches of 256"}));
}

TEST_F(JobOnMockGpus, SaysThatACardIsFullWhateverTheOps) {
  for (const char* ops : {"--ops=fast", "--ops=reference"}) {
    const Outcome full = run(on_mock(train({ops}), {{"MOCKGPU_FREE_MIB", "10"}}));
    EXPECT_TRUE(ended(full, 2, {"(cuda:0) is full", "nvidia-smi"}));
    EXPECT_EQ(occurrences(full.output, "--batch-gpu"), 0) << full.output;
  }
}

TEST_F(JobOnMockGpus, NamesTheOtherProcessesOfACardThatFillsUp) {
  const Command job = train({"--resolution=32", "--cbase=4096", "--cmax=64", "--batch=1024"});
  EXPECT_TRUE(ended(
      run(on_mock(job, {{"MOCKGPU_FREE_MIB", "400"}, {"MOCKGPU_VALUE_LIMIT", "500000"}})), 2,
      {"ran out of memory on cuda:0. Other processes or libraries hold about 84.5 GB", "--batch-gpu=512"}));
}

TEST_F(JobOnMockGpus, PlansTheDemoForOneSmallCard) {
  EXPECT_TRUE(
      ended(run(on_mock(bare_train({"--dry-run"}), {{"MOCKGPU_COUNT", "1"}, {"MOCKGPU_MIB", "4000"}})), 0,
            {"2 processes that share 1 GPU"}));
}

TEST_F(JobOnMockGpus, TrainsOnACardThatCannotMapMemory) {
  EXPECT_TRUE(ended(run(on_mock(headline({"--gpus=1", "--cuda-graphs"}), {{"MOCKGPU_VIRTUAL_MEMORY", "0"}})),
                    0, {"fast (cuda)"}));
}

TEST_F(JobOnMockGpus, RefusesACardThatLibTorchHasNoCodeFor) {
  const Outcome refused = run(on_mock(train({}), {{"MOCKGPU_SM", "70"}}));
  EXPECT_TRUE(ended(refused, 2, {"sm_70", "LibTorch"}));
  EXPECT_EQ(occurrences(refused.output, "--ops=reference"), 0) << refused.output;
}

}  // namespace
}  // namespace topgan::testing
