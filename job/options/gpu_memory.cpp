#include "job/options/gpu_memory.h"

#include "networks/stylegan2/layers.h"

namespace topgan::job {
namespace {

// What the largest step holds at its peak, in features of each resolution and in pictures.
constexpr double kFeatureCopies = 8;
constexpr double kPictureCopies = 16;
constexpr double kReferenceFactor = 4;

// The activations of six of DINOv2-small's layers, on 257 tokens.
constexpr double kVisionAidedBytes = 6 * 20 * 257 * 384 * sizeof(float);

// Weights, gradients, moments, G's average, and the scaled weights with their gradients.
constexpr double kWeightCopies = 5.5;

// Guesses, which no GPU has tested: the allocator's gaps and cuDNN's workspace; the contexts of CUDA and
// NCCL.
constexpr double kHeadroom = 1.3;
constexpr double kReservedBytes = 1.5e9;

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

}  // namespace

double peak_tensor_bytes(const training::Hyperparameters& hparams, const GpuComputation& computation,
                         int64_t images) {
  const networks::Architecture& architecture = hparams.architecture;
  const ImageSpec& image = architecture.image;
  const NetworkBytes g = bytes_of(architecture.generator.blocks, image, computation.half);
  const NetworkBytes d = bytes_of(architecture.discriminator.blocks, image, computation.half);
  const auto picture = static_cast<double>(image.channels * image.size().pixels() * sizeof(float));
  const double per_image = kFeatureCopies * std::max(g.features, d.features) + kPictureCopies * picture +
                           (hparams.is_vision_aided ? kVisionAidedBytes : 0);
  const double dense = std::pow(architecture.discriminator.blocks.channels(4), 2) *
                       static_cast<double>(image.base.pixels() * sizeof(float));
  // The path length takes half the images, rounded up, and twice the memory for each.
  return kWeightCopies * (g.weights + d.weights + dense) +
         static_cast<double>(images + images % 2) * per_image *
             (computation.implementation == ops::Implementation::kFast ? 1 : kReferenceFactor);
}

int64_t images_that_fit(const training::Hyperparameters& hparams, const GpuComputation& computation,
                        double card_bytes) {
  const double fixed = peak_tensor_bytes(hparams, computation, 0);
  const double per_pair = peak_tensor_bytes(hparams, computation, 2) - fixed;
  const auto pairs =
      static_cast<int64_t>(std::max(((card_bytes - kReservedBytes) / kHeadroom - fixed) / per_pair, 0.0));
  return std::min(2 * pairs, images_within_32_bits(hparams.architecture));
}

}  // namespace topgan::job
