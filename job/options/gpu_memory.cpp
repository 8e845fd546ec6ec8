#include "job/options/gpu_memory.h"

#include "base/errors.h"
#include "metrics/picture_series.h"
#include "networks/stylegan2/layers.h"

namespace topgan::job {
namespace {

// What the largest step holds at its peak, in features of each resolution and in pictures.
constexpr double kFeatureCopies = 7.5;
constexpr double kPictureCopies = 16;
constexpr double kReferenceFactor = 4;

// The activations of six of DINOv2's layers on 257 tokens, for each of its channels.
constexpr double kBackboneBytesPerChannel = 6 * 20 * 257 * sizeof(float);

// Weights, gradients, moments, G's average, and the scaled weights with their gradients.
constexpr double kWeightCopies = 5.5;

// The workspace that LibTorch gives cuBLAS on an H100.
constexpr double kCublasBytes = 34e6;

// What drawing pictures holds at once, in features of each resolution.
constexpr double kDrawingCopies = 2;

// A metric's network and a batch in it. The largest of the default ones is VGG-16.
constexpr double kScoringBytes = 1.2e9;

// For the gaps between the allocator's blocks.
constexpr double kHeadroom = 1.05;

struct NetworkBytes {
  double weights = 0;
  double features = 0;  // One copy at each resolution, for one image.
};

NetworkBytes bytes_of(const networks::BlocksSpec& blocks, const ImageSpec& image, c10::ScalarType half) {
  NetworkBytes bytes;
  for (int64_t block = 4; block <= image.resolution; block *= 2) {
    const auto channels = static_cast<double>(blocks.channels(block));
    const c10::ScalarType type =
        networks::stylegan2::block_type({.half = half}, blocks, block, image.resolution);
    bytes.weights +=
        (9 * channels + 10 * static_cast<double>(blocks.channels(block / 2))) * channels * sizeof(float);
    bytes.features += channels * static_cast<double>(image.size_at(block).pixels() * c10::elementSize(type));
  }
  return bytes;
}

// cuDNN's fast convolutions index in 32 bits. D takes fakes and reals at once, and its blur adds a row and a
// column.
int64_t images_within_32_bits(const networks::Architecture& architecture) {
  const int64_t block = architecture.image.resolution;
  const int64_t channels = std::max(architecture.generator.blocks.channels(block),
                                    2 * architecture.discriminator.blocks.channels(block));
  const ImageSize size = architecture.image.size();
  return INT32_MAX / (channels * (size.width + 1) * (size.height + 1));
}

double factor_of(const GpuComputation& computation) {
  return computation.implementation == ops::Implementation::kFast ? 1 : kReferenceFactor;
}

// For a grid or a scoring.
double drawing_bytes(const networks::Architecture& architecture, const GpuComputation& computation) {
  const ImageSpec& image = architecture.image;
  const auto images = static_cast<double>(metrics::generation_batch_size(image.resolution, c10::kCUDA));
  return images * kDrawingCopies * factor_of(computation) *
         bytes_of(architecture.generator.blocks, image, computation.half).features;
}

// Graphs keep their memory during a grid or a scoring. Without them, those take training's place,
// and a metric's network is no reason to refuse a small run.
double card_bytes_needed(const training::Hyperparameters& hparams, const GpuComputation& computation,
                         int64_t images, const GpuRoom& room) {
  const double training = peak_tensor_bytes(hparams, computation, images, room);
  const double kept =
      computation.uses_graphs ? training + kScoringBytes : peak_tensor_bytes(hparams, computation, 0, room);
  return kContextBytes + kCudnnBytes +
         kHeadroom * std::max(training, kept + drawing_bytes(hparams.architecture, computation));
}

}  // namespace

double peak_tensor_bytes(const training::Hyperparameters& hparams, const GpuComputation& computation,
                         int64_t images, const GpuRoom& room) {
  const networks::Architecture& architecture = hparams.architecture;
  const ImageSpec& image = architecture.image;
  const NetworkBytes g = bytes_of(architecture.generator.blocks, image, computation.half);
  const NetworkBytes d = bytes_of(architecture.discriminator.blocks, image, computation.half);
  const auto picture = static_cast<double>(image.channels * image.size().pixels() * sizeof(float));
  const double dense = std::pow(architecture.discriminator.blocks.channels(4), 2) *
                       static_cast<double>(image.base.pixels() * sizeof(float));
  const int64_t share =
      BatchSplit{hparams.batch, computation.processes, images, hparams.mbstd_group}.largest_share();
  // A share of bytes is in the loader's buffer, in the iteration's, and in that of the graphs.
  double fixed =
      kCublasBytes + kWeightCopies * (g.weights + d.weights + dense) + 3 * share * picture / sizeof(float);
  double per_image =
      (kFeatureCopies * std::max(g.features, d.features) + kPictureCopies * picture) * factor_of(computation);
  if (hparams.is_vision_aided) {
    fixed += room.backbone_bytes;
    per_image += kBackboneBytesPerChannel * static_cast<double>(room.backbone_width);
  }
  // The path length takes half the images, rounded up, and twice the memory for each.
  return fixed + static_cast<double>(images + images % 2) * per_image;
}

int64_t images_that_fit(const training::Hyperparameters& hparams, const GpuComputation& computation,
                        const GpuRoom& room) {
  const GpuComputation with_graphs{computation.half, computation.implementation, true, computation.processes};
  const double fixed = card_bytes_needed(hparams, with_graphs, 0, room);
  const double per_pair = card_bytes_needed(hparams, with_graphs, 2, room) - fixed;
  const auto pairs = static_cast<int64_t>(std::max((room.bytes - fixed) / per_pair, 0.0));
  return std::min(2 * pairs, images_within_32_bits(hparams.architecture));
}

void check_gpu_memory(const training::Hyperparameters& hparams, const GpuComputation& computation,
                      const GpuRoom& room) {
  const auto needed = [&](int64_t images) { return card_bytes_needed(hparams, computation, images, room); };
  if (needed(hparams.batch_gpu) <= room.bytes) return;

  GpuComputation plain = computation;
  plain.uses_graphs = false;
  int64_t fitting = hparams.batch_gpu;
  while (fitting > 0 && needed(fitting) > room.bytes) --fitting;
  std::string remedy =
      "Use smaller pictures, a smaller network (--cbase, --cmax), or a larger GPU for each process.";
  if (card_bytes_needed(hparams, plain, hparams.batch_gpu, room) <= room.bytes) {
    remedy = "Without --cuda-graphs, it fits.";
  } else if (fitting > 0) {
    // The advice is for half the split's size.
    remedy = less_memory_advice({hparams.batch, computation.processes, 2 * fitting, hparams.mbstd_group});
  }
  throw UserError(
      "In micro-batches of {}, this run needs about {:.1f} GB of GPU memory, and each process has {:.1f} GB. "
      "{}",
      hparams.batch_gpu, needed(hparams.batch_gpu) / 1e9, room.bytes / 1e9, remedy);
}

std::string gpu_memory_advice(const BatchSplit& split, double bytes_held_elsewhere) {
  if (bytes_held_elsewhere <= kContextBytes + kCudnnBytes) return less_memory_advice(split);
  return fmt::format(
      "Other processes or libraries hold about {:.1f} GB of that card. See what runs on it with nvidia-smi, "
      "or choose another card with CUDA_VISIBLE_DEVICES. Otherwise: {}",
      bytes_held_elsewhere / 1e9, less_memory_advice(split));
}

}  // namespace topgan::job
