#include "training/memory.h"

#include "base/errors.h"
#include "networks/architecture/factory.h"
#include "networks/vision_aided/discriminator.h"

namespace topgan::training {
namespace {

// What the largest step holds at its peak, beside the features.
constexpr double kPictureCopies = 16;
constexpr double kReferenceFactor = 4;

// The activations of six of DINOv2's layers, for each channel of each token.
constexpr double kBackboneBytesPerChannel = 6 * 20 * sizeof(float);

// What the three heads take of those.
constexpr double kTokenBytesPerChannel = 3 * sizeof(float);

// Weights, gradients, moments, G's average, and the scaled weights with their gradients.
constexpr double kWeightCopies = 5;

// The workspace that LibTorch gives cuBLAS on an H100.
constexpr double kCublasBytes = 34e6;

// What drawing pictures holds at once, in features of each resolution.
constexpr double kDrawingCopies = 2;

// A metric's network and a batch in it. The largest of the default ones is VGG-16.
constexpr double kScoringBytes = 1.2e9;

// For the gaps between the allocator's blocks.
constexpr double kHeadroom = 1.05;

// The host's true need is up to this many times the count, so advice leaves that much room.
constexpr double kUncounted = 6;

Footprint footprint_of(const auto& network) {
  Footprint footprint;
  for (const auto& [name, tensor] : network.parameters().named())
    footprint.weight_bytes += static_cast<double>(tensor.nbytes());
  for (const networks::FeatureMap& map : network.feature_maps()) {
    footprint.feature_bytes +=
        map.values() * map.layers / 2 * static_cast<double>(c10::elementSize(map.type));
    // A filter adds a row and a column.
    const networks::FeatureMap padded{map.channels, {map.size.width + 1, map.size.height + 1}, map.type};
    footprint.largest_layer = std::max(footprint.largest_layer, padded.values());
  }
  return footprint;
}

std::pair<Footprint, Footprint> footprints_of(const networks::Architecture& architecture,
                                              at::ScalarType half) {
  const auto generator = networks::make_generator(architecture, networks::shapes_only(half));
  Footprint of_generator = footprint_of(*generator);
  of_generator.feature_copies = generator->traits().feature_copies;
  return {of_generator,
          footprint_of(*networks::make_discriminator(architecture, networks::shapes_only(half)))};
}

double factor_of(const GpuComputation& computation) {
  return computation.implementation == ops::Implementation::kFast ? 1 : kReferenceFactor;
}

double picture_values(const ImageSpec& image) {
  return static_cast<double>(image.channels * image.size.pixels());
}

}  // namespace

GpuMemory::GpuMemory(const Hyperparameters& hparams, const GpuComputation& computation, const GpuRoom& room)
    : hparams_(hparams), computation_(computation), room_(room) {
  std::tie(generator_, discriminator_) = footprints_of(hparams.architecture, computation.half);
}

double GpuMemory::peak_tensor_bytes(int64_t images) const {
  const double picture = picture_values(hparams_.architecture.image);
  const auto share = static_cast<double>(hparams_.split(computation_.processes).largest_share());
  // A share of bytes is in the loader's buffer, in the iteration's, and in that of the graphs. Several
  // processes also hold the next iteration's.
  const double shares = computation_.processes > 1 ? 4 : 3;
  double fixed = kCublasBytes + (kWeightCopies * (generator_.weight_bytes + discriminator_.weight_bytes)) +
                 (shares * share * picture);
  double per_image =
      factor_of(computation_) *
      ((generator_.feature_copies * std::max(generator_.feature_bytes, discriminator_.feature_bytes)) +
       (kPictureCopies * picture * sizeof(float)));
  const double shared_fakes = hparams_.shares_fakes ? share : 0;
  fixed += shared_fakes * picture * sizeof(float);
  if (hparams_.is_vision_aided) {
    const int64_t side = networks::vision_aided_patches(hparams_.architecture.image.size);
    const auto patches = static_cast<double>(side * side);
    const auto width = static_cast<double>(room_.backbone_width);
    fixed += room_.backbone_bytes + (shared_fakes * kTokenBytesPerChannel * patches * width);
    per_image += kBackboneBytesPerChannel * (patches + 1) * width;
  }
  // The path length takes half the images, rounded up, and twice the memory for each.
  return fixed + (static_cast<double>(images + (images % 2)) * per_image);
}

// Graphs keep their memory during a grid or a scoring. Without them, those take training's place,
// and a metric's network is no reason to refuse a small run.
double GpuMemory::card_bytes_needed(int64_t images, bool uses_graphs) const {
  const double training = peak_tensor_bytes(images);
  const double kept = uses_graphs ? training + kScoringBytes : peak_tensor_bytes(0);
  const auto drawn = static_cast<double>(
      networks::generation_batch_size(hparams_.architecture.image.size.longer_side(), c10::kCUDA));
  const double drawing = drawn * kDrawingCopies * factor_of(computation_) * generator_.feature_bytes;
  return kContextBytes + kCudnnBytes + (kHeadroom * std::max(training, kept + drawing));
}

int64_t GpuMemory::images_that_fit() const {
  const double fixed = card_bytes_needed(0, /*uses_graphs=*/true);
  const double per_pair = card_bytes_needed(2, /*uses_graphs=*/true) - fixed;
  const auto pairs = static_cast<int64_t>(std::max((room_.bytes - fixed) / per_pair, 0.0));
  // cuDNN's fast convolutions index in 32 bits, and D takes fakes and reals at once.
  const double largest_layer = std::max(generator_.largest_layer, 2 * discriminator_.largest_layer);
  return std::min(2 * pairs, static_cast<int64_t>(INT32_MAX / largest_layer));
}

void GpuMemory::check() const {
  const auto needed = [&](int64_t images) { return card_bytes_needed(images, computation_.uses_graphs); };
  const int64_t images = hparams_.batch_gpu;
  if (needed(images) <= room_.bytes) return;

  int64_t fitting = images;
  while (fitting > 0 && needed(fitting) > room_.bytes) --fitting;
  std::string remedy =
      "Use smaller pictures, a smaller network (--cbase, --cmax), or a larger GPU for each process.";
  if (card_bytes_needed(images, /*uses_graphs=*/false) <= room_.bytes) {
    remedy = "Without --cuda-graphs, it fits.";
  } else if (fitting > 0) {
    remedy = less_memory_advice(hparams_.split(computation_.processes), fitting);
  }
  throw UserError(
      "In micro-batches of {}, this run needs about {:.1f} GB of GPU memory, and each process has {:.1f} GB. "
      "{}",
      images, needed(images) / 1e9, room_.bytes / 1e9, remedy);
}

std::string gpu_memory_advice(const BatchSplit& split, double bytes_held_elsewhere) {
  if (bytes_held_elsewhere <= kContextBytes + kCudnnBytes) return less_memory_advice(split);
  return fmt::format(
      "Other processes or libraries hold about {:.1f} GB of that card. See what runs on it with nvidia-smi, "
      "or choose another card with CUDA_VISIBLE_DEVICES. Otherwise: {}",
      bytes_held_elsewhere / 1e9, less_memory_advice(split));
}

void check_host_memory(const Hyperparameters& hparams, const Host& host) {
  const auto [generator, discriminator] = footprints_of(hparams.architecture, at::kFloat);
  const BatchSplit split = hparams.split(host.processes);
  const double local = host.local_processes;

  // Weights, gradients and Adam's moments; with a GPU, the weights on their way to a snapshot.
  const double networks =
      local * (generator.weight_bytes + discriminator.weight_bytes) * (host.on_gpu ? 1 : 3);
  const double pictures =
      local * static_cast<double>(split.largest_share()) * picture_values(hparams.architecture.image);
  // The backward pass keeps two layers at each resolution, in half precision at the least.
  const double per_image = host.on_gpu ? 0 : local * (generator.feature_bytes + discriminator.feature_bytes);
  const auto features = [&](int64_t images) { return per_image * static_cast<double>(images); };
  const double need = networks + pictures + features(split.batch_gpu);
  if (need <= host.bytes) return;

  std::string remedy = "Use a smaller network (--cbase, --cmax) or a lower --resolution.";
  if (networks + features(1) <= host.bytes && pictures > host.bytes / 2) {
    remedy = "Use a smaller --batch or a lower --resolution.";
  } else if (networks + pictures + features(1) <= host.bytes) {
    int64_t fitting = split.batch_gpu / 2;
    while (fitting > 1 && networks + pictures + (kUncounted * features(fitting)) > host.bytes) fitting /= 2;
    remedy = less_memory_advice(split, fitting);
  }
  throw UserError("This run needs more than {:.1f} GB of memory, and this machine gives it {:.1f} GB. {}",
                  need / 1e9, host.bytes / 1e9, remedy);
}

}  // namespace topgan::training
