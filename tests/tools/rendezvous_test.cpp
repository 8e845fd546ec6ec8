// Where the rendezvous of several machines listens. All of them are on loopback here.
#include "tests/support/cluster.h"
#include "tests/tools/train_fixture.h"

namespace topgan::testing {
namespace {

using RendezvousTest = TrainTest;

TEST_F(RendezvousTest, ListensOnlyOnTheAddressThatWasNamed) {
  const int port = free_port();
  const auto task = [&](int rank) {
    Command command = under_srun(train({"--kimg=0.008"}), {.port = port, .rank = rank});
    command.environment["MASTER_ADDR"] = "127.0.0.2";
    return command;
  };
  Process first(task(0));
  wait_until([&] { return !listening_addresses(first.id()).empty(); });
  EXPECT_THAT(listening_addresses(first.id()), ::testing::ElementsAre("127.0.0.2"));
  EXPECT_TRUE(ended(run(task(1)), 0));
  EXPECT_TRUE(ended(first.wait(), 0));
}

TEST_F(RendezvousTest, RefusesANameThatLeadsOnlyToLoopback) {
  Command command = under_srun(train({"--kimg=0.008", "--timeout=20"}), {.port = free_port()});
  // 127.0.0.1 as one number stands in for a machine's name, and needs no lookup.
  command.environment["MASTER_ADDR"] = "2130706433";
  EXPECT_TRUE(ended(run(command), 2, {"not an address that other machines can reach", "Set MASTER_ADDR"}));
}

}  // namespace
}  // namespace topgan::testing
