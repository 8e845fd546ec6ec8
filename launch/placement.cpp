#include "launch/placement.h"

#include <algorithm>

#include "base/user_error.h"

namespace topgan::launch {
namespace {

int count_processes(const PlacementRequest& request, const Hardware& hardware,
                    const std::optional<ClusterSeat>& seat) {
  if (seat) {
    if (request.gpus && request.gpus != seat->size) {
      throw UserError("--gpus=", *request.gpus, " was given, but ", seat->starter, " has started ",
                      counted(seat->size, "process", "processes"), " in all. Leave --gpus out.");
    }
    return seat->size;
  }
  const bool one_per_gpu = hardware.gpus_are_exclusive && hardware.gpus > 0 && request.device != "cpu";
  const int processes = request.gpus.value_or(one_per_gpu ? std::min(request.default_processes, hardware.gpus)
                                                          : request.default_processes);
  if (processes < 1 || processes > Placement::kMostProcesses) {
    throw UserError("--gpus must be from 1 to ", Placement::kMostProcesses, ", not ", processes,
                    ". It counts processes; --device=cpu puts them on the CPU.");
  }
  return processes;
}

bool takes_gpus(const PlacementRequest& request, const Hardware& hardware) {
  if (request.device == "cpu") return false;
  if (!hardware.gpu_fault.empty()) {
    throw UserError("This machine's GPU can't be used: ", hardware.gpu_fault,
                    ". To run on the CPU instead, give --device=cpu.");
  }
  if (request.device == "cuda" && hardware.gpus == 0) {
    throw UserError(
        "--device=cuda needs a GPU, and none is visible. Check nvidia-smi and CUDA_VISIBLE_DEVICES, "
        "or give --device=cpu.");
  }
  return hardware.gpus > 0;
}

Backend choose_backend(const PlacementRequest& request, const Hardware& hardware, const Placement& placement,
                       int local_processes) {
  // Even in Exclusive_Process mode, where MPS may let processes share a GPU.
  if (request.backend == "gloo") return Backend::kGloo;
  if (request.backend == "nccl" && placement.gpus == 0) {
    throw UserError("--backend=nccl needs GPUs, and this job runs on the CPU. Leave --backend out.");
  }
  if (!request.backend && placement.processes == 1) return Backend::kNone;
  if (placement.gpus == 0) return Backend::kGloo;

  // srun and torchrun can show each process a GPU of its own, and no other.
  const bool each_has_a_gpu = placement.gpus == local_processes || (placement.seat && placement.gpus == 1);
  if (each_has_a_gpu) return Backend::kNccl;
  if (request.may_share_gpus && !request.backend && !hardware.gpus_are_exclusive) return Backend::kGloo;
  throw UserError(local_processes, " processes need a GPU each, but ", counted(placement.gpus, "is", "are"),
                  " visible. ", placement.seat ? "Start " : "Give --gpus=", placement.gpus,
                  placement.seat ? " on this machine" : "",
                  hardware.gpus_are_exclusive ? ": a GPU in Exclusive_Process mode takes only one process."
                                              : ", or share them with --backend=gloo.");
}

std::string describe(const PlacementRequest& request, const Placement& placement, int local_processes) {
  const bool fell_back = placement.gpus == 0 && request.device == "auto";
  std::string text = concat(fell_back ? "No GPU is visible, so running " : "Running ",
                            counted(placement.processes, "process", "processes"));
  if (placement.seat) text += concat(" from ", placement.seat->starter);
  if (placement.gpus == 0) {
    text += concat(" on the CPU with ", counted(placement.threads, "thread"),
                   placement.processes > 1 ? " each" : "");
  } else if (placement.backend == Backend::kGloo && placement.gpus < local_processes) {
    text += concat(" that share ", counted(placement.gpus, "GPU"));
  } else {
    text += placement.processes > 1 ? " on a GPU each" : " on a GPU";
  }
  if (placement.backend == Backend::kGloo) text += ", over Gloo";
  if (placement.backend == Backend::kNccl) text += ", over NCCL";
  return text + '.';
}

}  // namespace

c10::Device Placement::device(int local_rank) const {
  if (gpus == 0) return c10::kCPU;
  return {c10::kCUDA, static_cast<c10::DeviceIndex>(local_rank % gpus)};
}

Placement place(const PlacementRequest& request, const Hardware& hardware,
                const std::optional<ClusterSeat>& seat) {
  Placement placement{.processes = count_processes(request, hardware, seat), .seat = seat};
  const int local_processes = seat ? seat->local_size : placement.processes;
  if (takes_gpus(request, hardware)) placement.gpus = std::min(hardware.gpus, local_processes);
  placement.backend = choose_backend(request, hardware, placement, local_processes);
  const int own_cores = seat && seat->cores ? *seat->cores : hardware.cores / local_processes;
  placement.threads = request.threads.value_or(std::clamp(own_cores, 1, hardware.cores));
  placement.description = describe(request, placement, local_processes);
  return placement;
}

Placement place(const PlacementRequest& request) {
  return place(request, find_hardware(request.device != "cpu"), find_cluster_seat());
}

}  // namespace topgan::launch
