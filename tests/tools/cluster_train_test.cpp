// The real `train` as two "machines" on loopback, against the same job on one machine.
#include <csignal>

#include "base/text.h"
#include "tests/support/cluster.h"
#include "tests/tools/train_fixture.h"

namespace topgan::testing {
namespace {

// Only the first machine can see the run folder: the second has a working folder and data of its own.
class ClusterTrainTest : public TrainTest {
 protected:
  ClusterTrainTest() { write_pictures(second_machine / "data", 24); }

  Command job_on(int machine, const Words& more) const {
    Command command = train({"--cond", "--topk=0.9", "--topk-epoch-kimg=0.016", "--snap=1"}, more);
    if (machine == 1) command.folder = second_machine.path();
    return command;
  }

  void expect_the_run_of_one_machine() const {
    ASSERT_THAT(names_in(scratch / "runs", "0"), ::testing::SizeIs(1));
    EXPECT_THAT(names_in(second_machine.path()), ::testing::ElementsAre("data"));
    const std::string kimg =
        fmt::format("--kimg={}", static_cast<double>(saved_images(run_folder()).back()) / 1000);
    ASSERT_TRUE(ended(run(job_on(0, {"--gpus=2", "--outdir=alone", kimg})), 0));
    EXPECT_TRUE(have_same_state(last_snapshot(run_folder()), last_snapshot(run_folder(0, "alone"))));
    EXPECT_TRUE(have_same_ticks(run_folder(), run_folder(0, "alone")));
  }

  ScratchFolder second_machine;
};

TEST_F(ClusterTrainTest, TorchrunWithARestartGivesTheSameBits) {
  if (!has_torchrun()) GTEST_SKIP() << "this LibTorch came without torchrun";
  const int port = free_port();
  // Without --auto-resume, since a restart must find the job's folder anyway.
  const Words endless = {"--kimg=1000", "--keep=2"};
  Process first(under_torchrun(job_on(0, endless), {.port = port, .node = 0, .max_restarts = 1}));
  Process second(under_torchrun(job_on(1, endless), {.port = port, .node = 1, .max_restarts = 1}));
  first.wait_for_line("tick 2 ");
  kill(second.children().at(0), SIGKILL);
  first.wait_for_line("Continuing");
  first.wait_for_line("tick ");

  first.signal(SIGTERM);
  first.wait_for_line("Stopped by SIGTERM");
  first.wait();
  expect_the_run_of_one_machine();
}

TEST_F(ClusterTrainTest, SrunWithARequeueGivesTheSameBits) {
  for (const char* opening : {"afresh", "Continuing"}) {
    const int port = free_port();
    const Words endless = {"--kimg=1000", "--keep=2", "--auto-resume"};
    Process first(under_srun(job_on(0, endless), {.port = port, .rank = 0}));
    Process second(under_srun(job_on(1, endless), {.port = port, .rank = 1}));
    first.wait_for_line(opening);
    first.wait_for_line("tick ");
    first.signal(SIGUSR1);
    second.signal(SIGUSR1);
    EXPECT_TRUE(ended(first.wait(), 128 + SIGUSR1, {"Stopped by SIGUSR1"}));
    EXPECT_TRUE(ended(second.wait(), 128 + SIGUSR1));
    EXPECT_EQ(second.output(), "");
  }
  expect_the_run_of_one_machine();
}

}  // namespace
}  // namespace topgan::testing
