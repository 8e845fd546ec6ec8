// How much of a GPU's memory a run needs, worked out from its layers' shapes.
#pragma once

#include <c10/core/ScalarType.h>

#include "job/options/batch_split.h"
#include "ops/implementation.h"
#include "training/hyperparameters.h"

namespace topgan::job {

struct GpuComputation {
  c10::ScalarType half;  // Of the largest blocks.
  ops::Implementation implementation;
  bool uses_graphs = false;
  int processes = 1;
};

// A card, and what a run keeps on it beside its own networks.
struct GpuRoom {
  double bytes = 0;  // One process's share of the total memory, or 0 on a CPU.
  // Of the frozen network of --vision-aided. The defaults serve a dry run that has not fetched DINOv2-small.
  double backbone_bytes = 89e6;
  int64_t backbone_width = 384;
};

// What the estimate leaves free: for the contexts of CUDA and NCCL, and for cuDNN's workspace.
inline constexpr double kContextBytes = 0.75e9;
inline constexpr double kCudnnBytes = 0.75e9;

// Of all tensors alive at once in training, in micro-batches of that many images. A test holds it above the
// count.
double peak_tensor_bytes(const training::Hyperparameters& hparams, const GpuComputation& computation,
                         int64_t images, const GpuRoom& room = {});

// The most images at once for which the card has room, even with graphs, so that those change no bit. It may
// be 0.
int64_t images_that_fit(const training::Hyperparameters& hparams, const GpuComputation& computation,
                        const GpuRoom& room);

// Throws UserError, with flags that fit, if the card has no room for this micro-batch.
void check_gpu_memory(const training::Hyperparameters& hparams, const GpuComputation& computation,
                      const GpuRoom& room);

// For a run that has filled its card all the same.
std::string gpu_memory_advice(const BatchSplit& split, double bytes_held_elsewhere);

}  // namespace topgan::job
