// Jobs that srun or torchrun has started, with every "machine" on loopback.
#include "tests/support/cluster.h"

#include <csignal>
#include <deque>

#include "base/text.h"
#include "tests/launch/toy.h"

namespace topgan::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

// The tasks of one step of srun.
struct Step {
  Step(const Toy& toy, int nodes, int tasks_per_node) {
    const int port = free_port();
    for (int rank = 0; rank < nodes * tasks_per_node; ++rank) {
      tasks.emplace_back(under_srun(toy.command(), {port, rank, nodes, tasks_per_node}));
    }
  }

  void wait_for_loop() {
    for (Process& task : tasks) wait_for_worker(task);
  }

  // The output of all tasks but the `lost` one, and the status that they must share.
  Outcome wait(int lost = -1) {
    Outcome all{.status = tasks[lost == 0 ? 1 : 0].wait().status};
    for (int rank = 0; rank < std::ssize(tasks); ++rank) {
      if (rank == lost) continue;
      const Outcome outcome = tasks[rank].wait();
      EXPECT_EQ(outcome.status, all.status) << outcome.output;
      all.output += outcome.output;
    }
    return all;
  }

  std::deque<Process> tasks;
};

TEST(Srun, TwoNodesFormOneJobThatRankZeroPrepares) {
  Step step({"exchange"}, 2, 2);
  const Outcome outcome = step.wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(occurrences(outcome.output, " of 4: sum 10, equal copies 4"), 4) << outcome.output;
  EXPECT_EQ(occurrences(outcome.output, "preparing"), 1);
  EXPECT_THAT(step.tasks[0].output(), HasSubstr("preparing afresh"));
}

TEST(Srun, OneNodeListensOnLoopbackOnlyAndStopsTogether) {
  Step step({"loop"}, 1, 2);
  step.wait_for_loop();
  const std::vector<std::string> addresses = listening_addresses(step.tasks[0].id());
  EXPECT_GE(addresses.size(), 2U);  // The store and Gloo.
  EXPECT_THAT(addresses, Each("127.0.0.1"));

  step.tasks[1].signal(SIGUSR1);
  const Outcome outcome = step.wait();
  EXPECT_EQ(outcome.status, 128 + SIGUSR1);
  EXPECT_EQ(occurrences(outcome.output, step.tasks[0].wait_for_line("stopped at")), 2) << outcome.output;
}

TEST(Srun, FinishedWorkEndsAllTasksWell) {
  const Outcome outcome = Step({"finished"}, 2, 1).wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.output, "preparing afresh\n");
}

TEST(Srun, BadInputIsToldOnce) {
  expect_one_error(Step({"bad-input"}, 2, 1).wait(), 2, "The data is missing.");
}

TEST(Srun, AMistakeThatAllMeetIsToldOnce) {
  expect_one_error(Step({"mistake"}, 3, 1).wait(), 2, "The flag is wrong.");
}

TEST(Srun, AnExceptionIsToldOnce) {
  expect_one_error(Step({"fault"}, 3, 1).wait(), 1, "failed: the kernel broke");
}

class SrunLoses : public ::testing::TestWithParam<int> {};

TEST_P(SrunLoses, AKilledTask) {
  Step step({"loop"}, 3, 1);
  step.wait_for_loop();
  step.tasks[GetParam()].signal(SIGKILL);
  expect_one_error(step.wait(GetParam()), 1, concat("Error: process ", GetParam(), " (cpu on "));
}

TEST_P(SrunLoses, AFrozenTask) {
  Step step({.scene = "loop", .timeout = 10}, 2, 1);
  step.wait_for_loop();
  step.tasks[GetParam()].signal(SIGSTOP);
  expect_one_error(step.wait(GetParam()), 1, concat("Error: process ", GetParam(), " (cpu on "));
}

TEST_P(SrunLoses, ATaskThatNeverJoins) {
  const Outcome outcome =
      run(under_srun(Toy{.scene = "loop", .timeout = 1}.command(), {free_port(), 1 - GetParam()}));
  expect_one_error(outcome, 1, concat("Error: process ", GetParam()));
  EXPECT_THAT(outcome.output, HasSubstr("did not join within 1 s"));
}

// Rank 0 is special, since it serves the store.
INSTANTIATE_TEST_SUITE_P(Rank, SrunLoses, ::testing::Values(0, 1));

TEST(Srun, ATakenPortAndOurOwnRestartsAreRefused) {
  const SrunTask first{.port = free_port(), .nodes = 1, .tasks_per_node = 2};
  const Process holder(under_srun(Toy{"loop"}.command(), first));
  wait_until([&] { return !listening_addresses(holder.id()).empty(); });
  const Outcome taken = run(under_srun(Toy{"loop"}.command(), first));
  EXPECT_EQ(taken.status, 2);
  EXPECT_THAT(taken.output, HasSubstr("Set MASTER_PORT to a free port"));

  const Outcome restarts = run(under_srun(Toy{.scene = "loop", .max_restarts = 1}.command(), first));
  EXPECT_EQ(restarts.status, 2);
  EXPECT_THAT(restarts.output, HasSubstr("--max-restarts can't restart processes that srun started"));
}

TEST(Torchrun, TwoNodesCarryOnAfterARestart) {
  if (!has_torchrun()) GTEST_SKIP() << "this LibTorch came without torchrun";
  const int port = free_port();
  Process first(under_torchrun(Toy{"loop"}.command(), {.port = port, .node = 0, .max_restarts = 1}));
  Process second(under_torchrun(Toy{"loop"}.command(), {.port = port, .node = 1, .max_restarts = 1}));
  wait_for_worker(first);
  kill(wait_for_worker(second), SIGKILL);

  EXPECT_EQ(first.wait().status, 0) << first.output();
  EXPECT_EQ(second.wait().status, 0) << second.output();
  EXPECT_THAT(first.output(), HasSubstr("preparing again\nrank 0 of 2: sum 3"));
  EXPECT_THAT(second.output(), HasSubstr("rank 1 of 2: sum 3"));
}

}  // namespace
}  // namespace topgan::testing
