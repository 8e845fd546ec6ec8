#include "bench/workloads.h"

#include "training/augment/presets.h"

namespace topgan::bench {

std::vector<Workload> workloads() {
  return {{"cpu32", 32, 1024, 64, 32, 25.7, 2},
          {"topk_cpu32", 32, 1024, 64, 32, 25.7, 2, false, 0.5},
          {"cpu128", 128, 4096, 256, 8, 199, 1},
          {"4by3_cpu128", 128, 4096, 256, 8, 0, 1, false, 1, {4, 3}},
          {"cpu256", 256, 16384, 512, 4, 1597, 1},
          {"gpu256", 256, 16384, 512, 32, 12800, 4, true},
          {"gpu1024", 1024, 32768, 512, 4, 7960, 4, true}};
}

Workload workload_named(const std::string& name) {
  const std::vector<Workload> all = workloads();
  return all.at(std::ranges::find(all, name, &Workload::name) - all.begin());
}

Workload shrunk(const Workload& workload) {
  return {workload.name + "_small",
          workload.resolution / 16,
          workload.channel_base / 64,
          16,
          workload.batch,
          0,
          1};
}

training::Hyperparameters hyperparameters_of(const Workload& workload) {
  networks::BlocksSpec blocks{networks::Topology::kSkip, workload.channel_base, workload.channel_max, 4, 256};
  training::Hyperparameters hparams{
      .architecture = {{.resolution = workload.resolution, .base = workload.base},
                       {.mapping = {2}, .blocks = blocks}},
      .batch = workload.batch,
      .batch_gpu = workload.batch,
      .topk = {workload.topk_gamma},
      .augment = training::augment_preset("bgc")};
  blocks.topology = networks::Topology::kResnet;
  hparams.architecture.discriminator.blocks = blocks;
  return hparams;
}

}  // namespace topgan::bench
