// The flags by which users ask for a placement.
#pragma once

#include "base/flags.h"
#include "launch/placement.h"

namespace topgan::launch {

inline Flag gpus_flag() {
  return {"gpus", Flag::Integer{.min = 1, .max = 4096}, "Processes: one per GPU, or on the CPU (default: 1)"};
}

inline Flag device_flag() {
  return {"device", Flag::Choice{{"auto", "cuda", "cpu"}},
          "Where to compute; CUDA_VISIBLE_DEVICES chooses among GPUs", "auto"};
}

inline Flag backend_flag() {
  return {"backend", Flag::Choice{{"nccl", "gloo"}},
          "The backend of the all-reduce, by default nccl on GPUs"};
}

inline Flag threads_flag() {
  return {"threads", Flag::Integer{.min = 1, .max = 1024},
          "CPU threads per process (default: a share of the cores)"};
}

// From all four flags.
inline PlacementRequest request_of(const Flags& flags) {
  return {.device = flags.get<std::string>("device"),
          .gpus = flags.find<int64_t>("gpus"),
          .backend = flags.find<std::string>("backend"),
          .threads = flags.find<int64_t>("threads")};
}

// From --device and --threads, for a process that works by itself even under torchrun or srun.
inline Placement place_alone(const Flags& flags) {
  const PlacementRequest request{.device = flags.get<std::string>("device"),
                                 .threads = flags.find<int64_t>("threads")};
  return place(request, find_hardware(request.device != "cpu"), std::nullopt);
}

}  // namespace topgan::launch
