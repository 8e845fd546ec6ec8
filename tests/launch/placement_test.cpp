#include "launch/placement.h"

#include <gmock/gmock.h>
#include <torch/csrc/distributed/c10d/HashStore.hpp>

#include <map>
#include <random>

#include "base/errors.h"
#include "launch/connection.h"

namespace topgan::launch {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using Variables = std::map<std::string, std::string>;

constexpr int kCores = 8;

Placement place_on(int gpus, const PlacementRequest& request, const std::optional<RankInfo>& rank_info = {}) {
  return place(request, {.cores = kCores, .gpus = gpus}, rank_info);
}

std::string refusal(const std::function<void()>& attempt) {
  try {
    attempt();
  } catch (const UserError& error) {
    return error.what();
  }
  return "accepted";
}

std::string refusal_on(int gpus, const PlacementRequest& request,
                       const std::optional<RankInfo>& rank_info = {}) {
  return refusal([&] { place_on(gpus, request, rank_info); });
}

TEST(Placement, TakesAGpuEachOverNccl) {
  const Placement placement = place_on(4, {.gpus = 3});
  EXPECT_EQ(placement.backend, Backend::kNccl);
  EXPECT_EQ(placement.device(2), c10::Device(c10::kCUDA, 2));
  EXPECT_EQ(placement.description, "Running 3 processes on a GPU each, over NCCL.");
}

TEST(Placement, SaysThatItFallsBackToTheCpuAndDividesTheCores) {
  EXPECT_EQ(place_on(0, {.gpus = 3}).description,
            "No GPU is visible, so running 3 processes on the CPU with 2 threads each, over Gloo.");
  EXPECT_EQ(place_on(2, {.device = "cpu", .threads = 1}).description,
            "Running 1 process on the CPU with 1 thread.");
}

TEST(Placement, OneProcessGetsABackendOnlyIfAsked) {
  EXPECT_EQ(place_on(1, {}).backend, Backend::kNone);
  EXPECT_EQ(place_on(1, {.backend = "nccl"}).backend, Backend::kNccl);
}

TEST(Placement, SharesGpusOnlyOverGloo) {
  EXPECT_THAT(refusal_on(1, {.gpus = 2}), AllOf(HasSubstr("--gpus=1"), HasSubstr("--backend=gloo")));
  EXPECT_THAT(refusal_on(1, {.gpus = 2, .backend = "nccl", .may_share_gpus = true}),
              HasSubstr("--backend=gloo"));
  EXPECT_EQ(place_on(2, {.gpus = 3, .backend = "gloo"}).device(2), c10::Device(c10::kCUDA, 0));
  EXPECT_EQ(place_on(1, {.gpus = 2, .may_share_gpus = true}).description,
            "Running 2 processes that share 1 GPU, over Gloo.");
}

TEST(Placement, CountsOnWhatAllOfItsOwnGpusHave) {
  const Hardware hardware{.gpus = 3, .capabilities = {{80, true}, {40, true}, {2, false}}};
  const auto common = [&](const PlacementRequest& request) {
    const GpuCapabilities gpu = place(request, hardware, {}).gpu;
    return std::pair(gpu.memory_bytes, gpu.has_tf32);
  };
  EXPECT_EQ(common({}), std::pair(80.0, true));
  EXPECT_EQ(common({.gpus = 2}), std::pair(40.0, true));
  EXPECT_EQ(common({.gpus = 3}), std::pair(2.0, false));
  EXPECT_EQ(common({.gpus = 4, .backend = "gloo"}), std::pair(1.0, false));
  EXPECT_EQ(common({.device = "cpu"}), std::pair(0.0, false));
}

TEST(Placement, SharesNoGpuInExclusiveProcessModeUnlessTold) {
  PlacementRequest demo{.may_share_gpus = true, .default_processes = 2};
  const auto place_on_exclusive = [&](int gpus) {
    return place(demo, {.gpus = gpus, .gpus_are_exclusive = true}, {});
  };
  EXPECT_EQ(place_on(1, demo).description, "Running 2 processes that share 1 GPU, over Gloo.");
  EXPECT_EQ(place_on_exclusive(1).description, "Running 1 process on a GPU.");
  EXPECT_EQ(place_on_exclusive(4).description, "Running 2 processes on a GPU each, over NCCL.");
  demo.gpus = 2;
  EXPECT_THAT(refusal([&] { place_on_exclusive(1); }),
              AllOf(HasSubstr("--gpus=1"), HasSubstr("Exclusive_Process")));
  demo.backend = "gloo";
  EXPECT_EQ(place_on_exclusive(1).processes, 2);
}

TEST(Placement, RefusesToPassOverAGpuThatItCannotUse) {
  const Hardware hardware{.gpu_fault = "the driver is too old"};
  EXPECT_THAT(refusal([&] { place({}, hardware, {}); }),
              AllOf(HasSubstr("the driver is too old"), HasSubstr("--device=cpu")));
  EXPECT_EQ(place({.device = "cpu"}, hardware, {}).device(0), c10::Device(c10::kCPU));
}

TEST(Placement, RefusesWhatCannotBeHad) {
  EXPECT_THAT(refusal_on(0, {.device = "cuda"}), HasSubstr("--device=cuda needs a GPU"));
  EXPECT_THAT(refusal_on(0, {.backend = "nccl"}), HasSubstr("--backend=nccl needs GPUs"));
  EXPECT_THAT(refusal_on(0, {.gpus = 0}), HasSubstr("--gpus must be from 1 to 256"));
  EXPECT_THAT(refusal_on(0, {.gpus = 257}), HasSubstr("--gpus must be from 1 to 256"));
}

TEST(Placement, InAClusterTakesTheLocalRanksGpuOrTheOnlyOne) {
  const RankInfo rank_info{
      .starter = "srun", .rank = 7, .size = 8, .local_rank = 3, .local_size = 4, .cores = 6};
  EXPECT_EQ(place_on(4, {}, rank_info).device(3), c10::Device(c10::kCUDA, 3));
  const Placement alone = place_on(1, {.gpus = 8}, rank_info);
  EXPECT_EQ(alone.device(3), c10::Device(c10::kCUDA, 0));
  EXPECT_EQ(alone.backend, Backend::kNccl);
  EXPECT_EQ(alone.processes, 8);
  EXPECT_EQ(alone.threads, 6);
  EXPECT_THAT(refusal_on(2, {}, rank_info), HasSubstr("4 processes need a GPU each"));
  EXPECT_THAT(refusal_on(4, {.gpus = 4}, rank_info), HasSubstr("srun has started 8 processes"));
}

// So a job can still give NCCL its settings, and find a card full or busy, after the rendezvous.
TEST(Connection, LeavesNcclAloneUntilTheFirstSum) {
  const WorkerConfig config{
      .device = {c10::kCUDA, 99}, .backend = Backend::kNccl, .timeout = std::chrono::minutes(1)};
  EXPECT_EQ(connect(c10::make_intrusive<c10d::HashStore>(), config)->broadcast("plan"), "plan");
}

std::optional<RankInfo> rank_info_of(const Variables& variables) {
  return find_rank_info([&](const char* name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  });
}

// The fourth task of `srun --nodes=3 --ntasks=5`, with some variables changed.
Variables srun_with(Variables changes = {}) {
  changes.insert({{"SLURM_JOB_ID", "4711"},
                  {"SLURM_STEP_ID", "2"},
                  {"SLURM_STEP_NUM_TASKS", "5"},
                  {"SLURM_STEP_NODELIST", "n[01-02],m7"},
                  {"SLURM_STEP_TASKS_PER_NODE", "2(x2),1"},
                  {"SLURM_PROCID", "3"},
                  {"SLURM_NODEID", "1"},
                  {"SLURM_LOCALID", "1"}});
  return changes;
}

TEST(RankInfo, IsReadFromSrunsVariables) {
  const RankInfo rank_info = rank_info_of(srun_with()).value();
  EXPECT_EQ(
      std::tie(rank_info.rank, rank_info.size, rank_info.local_rank, rank_info.local_size, rank_info.host),
      std::tuple(3, 5, 1, 2, "n01"));
  const RankInfo last =
      rank_info_of(srun_with({{"SLURM_PROCID", "4"}, {"SLURM_NODEID", "2"}, {"SLURM_LOCALID", "0"}})).value();
  EXPECT_EQ(last.local_size, 1);
  EXPECT_EQ(last.port, rank_info.port);
  EXPECT_NE(rank_info_of(srun_with({{"SLURM_STEP_ID", "3"}})).value().port, rank_info.port);
  EXPECT_NE(rank_info_of(srun_with({{"SLURM_JOB_ID", "4712"}})).value().port, rank_info.port);
  EXPECT_EQ(rank_info_of(srun_with({{"MASTER_ADDR", "n01-ib"}})).value().host, "n01-ib");
}

TEST(RankInfo, PutsTheRendezvousOnTheFirstNodeOfTheList) {
  const Variables first_nodes{{"m7", "m7"},
                              {"m7,n[01-04]", "m7"},
                              {"n[01-04],m7", "n01"},
                              {"gpu-a[009,011-012]", "gpu-a009"},
                              {"rack[2-3]-n[07,09]-ib,m7", "rack2-n07-ib"}};
  for (const auto& [list, first] : first_nodes) {
    EXPECT_EQ(rank_info_of(srun_with({{"SLURM_STEP_NODELIST", list}})).value().host, first);
  }
}

TEST(RankInfo, IsAbsentForALoneTask) {
  EXPECT_FALSE(rank_info_of({}));
  EXPECT_FALSE(rank_info_of(srun_with({{"SLURM_STEP_NUM_TASKS", "1"}})));
}

TEST(RankInfo, ComesFromTorchrunWhenSrunStartedThat) {
  Variables variables = srun_with({{"RANK", "9"},
                                   {"WORLD_SIZE", "16"},
                                   {"LOCAL_RANK", "1"},
                                   {"LOCAL_WORLD_SIZE", "8"},
                                   {"MASTER_ADDR", "n01"},
                                   {"MASTER_PORT", "29500"}});
  const RankInfo rank_info = rank_info_of(variables).value();
  EXPECT_EQ(std::tie(rank_info.starter, rank_info.rank, rank_info.size, rank_info.port),
            std::tuple("torchrun", 9, 16, 29500));
  variables.erase("MASTER_ADDR");
  EXPECT_THAT(refusal([&] { rank_info_of(variables); }), HasSubstr("MASTER_ADDR is not set"));
}

TEST(RankInfo, IsSoundOrRefusedWhateverAVariableHolds) {
  std::mt19937 random(1);
  constexpr std::string_view kLetters = "0123459-,[]()xn ";
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    Variables variables = srun_with();
    std::string& value = std::next(variables.begin(), trial % std::ssize(variables))->second;
    value.replace(random() % value.size(), random() % 3, random() % 12, kLetters[random() % kLetters.size()]);
    try {
      const RankInfo rank_info = rank_info_of(variables).value_or(RankInfo{.host = "none", .port = 1});
      EXPECT_TRUE(rank_info.rank >= 0 && rank_info.rank < rank_info.size &&
                  rank_info.local_rank < rank_info.local_size)
          << value;
      EXPECT_TRUE(!rank_info.host.empty() && rank_info.port > 0 && rank_info.port < 32768) << value;
    } catch (const UserError& error) {
      EXPECT_THAT(error.what(), HasSubstr("SLURM_"));
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace topgan::launch
