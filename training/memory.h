// How much memory a run needs, worked out from its networks' shapes.
#pragma once

#include "ops/implementation.h"
#include "training/hyperparameters.h"

namespace topgan::training {

// A card, and what a run keeps on it beside its own networks.
struct GpuRoom {
  double bytes = 0;  // One process's share of the total memory, or 0 on a CPU.
  // Of the frozen network of --vision-aided. The defaults serve a dry run that has not fetched DINOv2-small.
  double backbone_bytes = 89e6;
  int64_t backbone_width = 384;
};

struct GpuComputation {
  c10::ScalarType half;  // Of the largest blocks.
  ops::Implementation implementation;
  bool uses_graphs = false;
  int processes = 1;
};

// What the estimate leaves free: for the contexts of CUDA and NCCL, and for cuDNN's workspace.
inline constexpr double kContextBytes = 0.75e9;
inline constexpr double kCudnnBytes = 0.75e9;

// The sizes of one network.
struct Footprint {
  double weight_bytes = 0;
  double feature_bytes = 0;   // Of every second layer, for one image.
  double largest_layer = 0;   // In values, for one image.
  double feature_copies = 0;  // Of a generator: see its traits.
};

class GpuMemory {
 public:
  // `hparams` must outlive this object.
  GpuMemory(const Hyperparameters& hparams, const GpuComputation& computation, const GpuRoom& room = {});

  // Of all tensors alive at once in training, in micro-batches of that many images. A test holds it above the
  // count.
  double peak_tensor_bytes(int64_t images) const;

  // The most images at once for which the card has room, even with graphs, so that those change no bit. It
  // may be 0.
  int64_t images_that_fit() const;

  // Throws UserError, with flags that fit, if the card has no room for the run's micro-batch.
  void check() const;

 private:
  double card_bytes_needed(int64_t images, bool uses_graphs) const;

  const Hyperparameters& hparams_;
  GpuComputation computation_;
  GpuRoom room_;
  Footprint generator_, discriminator_;
};

// For a run that has filled its card all the same.
std::string gpu_memory_advice(const BatchSplit& split, double bytes_held_elsewhere);

struct Host {
  int processes = 1;        // In the whole job.
  int local_processes = 1;  // On this machine.
  bool on_gpu = false;
  double bytes = 0;
};

// Throws UserError if the run needs more of the host's memory than there is, by a count that leaves out all
// but its largest tensors. The system would otherwise grant it, and kill the run after minutes of swapping.
void check_host_memory(const Hyperparameters& hparams, const Host& host);

}  // namespace topgan::training
