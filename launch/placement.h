// Where a job runs: how many processes, on which devices, and how they talk.
#pragma once

#include <c10/core/Device.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "launch/hardware.h"
#include "launch/rank_info.h"

namespace topgan::launch {

// The flags of the same names, which placement_flags.h defines.
struct PlacementRequest {
  std::string device = "auto";         // auto, cuda or cpu.
  std::optional<int> gpus;             // Under torchrun or srun, as many as they started.
  std::optional<std::string> backend;  // nccl or gloo.
  std::optional<int> threads;
  bool may_share_gpus = false;  // With too few GPUs, share them over Gloo instead of refusing.
  int default_processes = 1;    // Without `gpus`. Fewer if that would share GPUs that can't be shared.
};

enum class Backend : uint8_t {
  kNone,  // One process, for which no backend was asked.
  kGloo,
  kNccl,
};

struct Placement {
  static constexpr int kMostProcesses = 256;  // That one launcher starts.

  int processes = 1;  // In the whole job.
  int threads = 1;    // Per process.
  int gpus = 0;       // How many of this machine's GPUs are used; none for a job on the CPU.
  Backend backend = Backend::kNone;
  std::optional<RankInfo> rank_info;  // Where torchrun or srun started this process.
  std::string description;            // A sentence that tells the user all this.
  GpuCapabilities gpu;                // What all of those have, with one process's share of the memory.

  // The device of one of this machine's processes.
  c10::Device device(int local_rank) const;
};

// Throws UserError for what can't be had. Starts no process, and creates no CUDA context.
Placement place(const PlacementRequest& request);
Placement place(const PlacementRequest& request, const Hardware& hardware,
                const std::optional<RankInfo>& rank_info);

using Seconds = std::chrono::duration<double>;

inline std::chrono::milliseconds milliseconds(Seconds time) {
  return std::chrono::ceil<std::chrono::milliseconds>(time);
}

// All that one worker must know to join its job, whoever started it. It is copied through shared memory, so
// it holds no pointer.
struct WorkerConfig {
  int rank = 0;
  int size = 1;
  c10::Device device = c10::kCPU;
  int threads = 1;
  Backend backend = Backend::kNone;
  bool one_machine = true;
  Seconds timeout{};

  // For messages: "process 1 (cuda:1)", and with several machines "process 9 (cuda:1 on node2)".
  std::string name() const;
};

// Under torchrun and srun, `rank` must be that of this process.
WorkerConfig worker_config(const Placement& placement, int rank, Seconds timeout);

}  // namespace topgan::launch
