// Whole training iterations. One of them costs Gmain + Dmain + Greg / 4 + Dreg / 16, with the updates.
#include <sys/resource.h>

#include "bench/harness.h"
#include "training/gpu_memory.h"
#include "training/trainer.h"

namespace topgan::bench {
namespace {

constexpr int kCycle = 16;  // Iterations in which each regulariser gets its usual share.

struct Workload {
  const char* name;
  int64_t resolution, channel_base, channel_max, batch;
  double gflop;  // Per iteration, with direct convolutions.
  int cycles;
  bool for_gpus = false;
  double topk_gamma = 1;
};

constexpr auto kWorkloads = std::to_array<Workload>({{"cpu32", 32, 1024, 64, 32, 25.7, 2},
                                                     {"topk_cpu32", 32, 1024, 64, 32, 25.7, 2, false, 0.5},
                                                     {"cpu128", 128, 4096, 256, 8, 199, 1},
                                                     {"cpu256", 256, 16384, 512, 4, 1597, 1},
                                                     {"gpu256", 256, 16384, 512, 32, 12800, 4, true},
                                                     {"gpu1024", 1024, 32768, 512, 4, 7960, 4, true}});

training::Recipe recipe_of(const Workload& workload) {
  networks::BlocksSpec blocks{networks::Topology::kSkip, workload.channel_base, workload.channel_max, 4, 256};
  training::Recipe recipe{.architecture = {{workload.resolution}, {.mapping = {2}, .blocks = blocks}},
                          .batch = workload.batch,
                          .batch_gpu = workload.batch,
                          .topk = {workload.topk_gamma},
                          .augment = training::augment_preset("bgc")};
  blocks.topology = networks::Topology::kResnet;
  recipe.architecture.discriminator.blocks = blocks;
  return recipe;
}

bool replays(const Target& target) {
  return target.cuda_graphs && target.device.is_cuda() && ops::implementation() == ops::Implementation::kFast;
}

class Run {
 public:
  Run(const training::Recipe& recipe, const Target& target)
      : trainer_(recipe, {target.device, at::kFloat, target.half}, alone_, training::LabelTable()),
        context_(target.device, 0.3) {
    if (replays(target)) trainer_.replay_with(ops::make_graph_recorder(target.device));
    at::manual_seed(1);
    const int64_t size = recipe.architecture.image.resolution;
    reals_.images =
        at::randint(256, {recipe.batch, size, size, 3}, at::kByte).to(target.device).permute({0, 3, 1, 2});
  }

  void iterate(int count) {
    while (count-- > 0) trainer_.iterate(reals_, context_);
  }
  const training::Trainer& trainer() const { return trainer_; }

 private:
  launch::Communicator alone_;
  training::Trainer trainer_;
  training::LoopContext context_;
  training::RealBatch reals_;
};

// The size of each gradient over all four phases, on a small network that doesn't move.
std::vector<at::Tensor> gradient_sizes(const Target& target) {
  training::Recipe recipe = recipe_of({"", 32, 512, 32, 4});
  recipe.learning_rate = 0;
  Run run(recipe, target);
  run.iterate(1);
  std::vector<at::Tensor> sizes;
  for (const auto& [name, tensor] : run.trainer().state()) {
    if (name.find("_adam.") != std::string::npos) sizes.push_back(tensor.flatten().sqrt());
  }
  return {at::cat(sizes)};
}

void run_workload(benchmark::State& state, const Workload& workload, const Target& target) {
  if (!agrees_with_reference(
          state, [&] { return gradient_sizes(target); }, target.half == at::kFloat ? 1e-2 : 0.2))
    return;
  Run run(recipe_of(workload), target);
  // The first iteration runs every phase, and so warms them all up. Graphs are recorded in the cycle after
  // it.
  run.iterate(replays(target) ? 1 + kCycle : 1);
  const int iterations = kCycle * (ops::implementation() == ops::Implementation::kFast ? workload.cycles : 1);
  const double seconds = seconds_of(target.device, [&] { run.iterate(iterations); }) / iterations;
  while (state.KeepRunning()) state.SetIterationTime(seconds);

  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  state.counters["s/kimg"] = seconds * 1000 / static_cast<double>(workload.batch);
  state.counters["GFLOP/s"] = workload.gflop / seconds;
  state.counters["process_peak_GB"] = static_cast<double>(usage.ru_maxrss) * 1024 / 1e9;
  if (target.device.is_cuda()) state.counters["gpu_peak_GB"] = training::peak_gpu_bytes(target.device) / 1e9;
}

}  // namespace

void add_iteration_benchmarks(const Target& target) {
  for (const Workload& workload : kWorkloads) {
    if (workload.for_gpus && target.device.is_cpu()) continue;
    add_pair(workload.name, [=](benchmark::State& state) { run_workload(state, workload, target); }, true);
  }
}

}  // namespace topgan::bench
