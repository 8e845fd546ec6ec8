#include "job/options/memory_need.h"

#include "base/errors.h"
#include "job/options/hyperparameters.h"

namespace topgan::job {
namespace {

// The true need is up to this many times the count, so advice leaves that much room.
constexpr double kUncounted = 6;

// Of the two 3×3 convolutions of each block.
struct ConvolutionSizes {
  double weights = 0;
  double features = 0;  // Per image.
};

ConvolutionSizes count_convolutions(const networks::BlocksSpec& blocks, const ImageSpec& image) {
  ConvolutionSizes sizes;
  for (int64_t block = 8; block <= image.resolution; block *= 2) {
    const auto channels = static_cast<double>(blocks.channels(block));
    sizes.weights += 9 * channels * (channels + static_cast<double>(blocks.channels(block / 2)));
    sizes.features += 2 * channels * static_cast<double>(image.size_at(block).pixels());
  }
  return sizes;
}

}  // namespace

void check_memory(const training::Hyperparameters& hparams, const MemoryCircumstances& circumstances) {
  const ImageSpec& image = hparams.architecture.image;
  const ConvolutionSizes g = count_convolutions(hparams.architecture.generator.blocks, image);
  const ConvolutionSizes d = count_convolutions(hparams.architecture.discriminator.blocks, image);
  BatchSplit split = split_of(hparams, circumstances.processes);
  const int64_t share = split.largest_share();
  const double local = circumstances.local_processes;

  // Weights, gradients and Adam's moments; with a GPU, the weights on their way to a snapshot.
  const double networks = local * (g.weights + d.weights) * sizeof(float) * (circumstances.on_gpu ? 1 : 3);
  const double pictures = local * static_cast<double>(share * image.channels * image.size().pixels());
  // Kept for the backward pass, in half precision at the least.
  const double per_image = circumstances.on_gpu ? 0 : local * (g.features + d.features) * 2;
  const auto features = [&](int64_t images) { return per_image * static_cast<double>(images); };
  const double room = circumstances.host_bytes;
  const double need = networks + pictures + features(split.batch_gpu);
  if (need <= room) return;

  std::string remedy = "Use a smaller network (--cbase, --cmax) or a lower --resolution.";
  if (networks + features(1) <= room && pictures > room / 2) {
    remedy = "Use a smaller --batch or a lower --resolution.";
  } else if (networks + pictures + features(1) <= room) {
    // The advice is for half the split's size.
    while (split.batch_gpu > 3 && networks + pictures + (kUncounted * features(split.batch_gpu / 2)) > room)
      split.batch_gpu /= 2;
    remedy = less_memory_advice(split);
  }
  throw UserError("This run needs more than {:.1f} GB of memory, and this machine gives it {:.1f} GB. {}",
                  need / 1e9, room / 1e9, remedy);
}

}  // namespace topgan::job
