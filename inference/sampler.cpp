#include "inference/sampler.h"

#include <ATen/ATen.h>

#include "base/memory_check.h"
#include "base/random.h"
#include "base/seeded_normals.h"
#include "base/user_error.h"
#include "networks/pixels.h"

namespace topgan::inference {
namespace {

// A lower bound: a layer holds its input and its output at once.
double least_bytes_to_paint(const networks::Architecture& architecture, const io::ImageShape& picture) {
  double most_values = 0;
  auto pixels = static_cast<double>(picture.width * picture.height);
  for (int64_t resolution = architecture.image.resolution; resolution >= 4; resolution /= 2) {
    most_values = std::max(most_values, pixels * architecture.generator.blocks.channels(resolution));
    pixels /= 4;
  }
  return 2 * most_values * sizeof(float);
}

}  // namespace

Sampler::Sampler(const networks::Generator& generator, const Sampling& sampling)
    : generator_(generator),
      sampling_(sampling),
      refit_(sampling.canvas ? refit_for(*sampling.canvas, generator.architecture()) : nullptr) {
  const int64_t classes = generator.architecture().image.label_dim;
  const int64_t label = sampling.label.value_or(-1);
  if (classes > 0 && (label < 0 || label >= classes)) {
    throw UserError("This model has ", classes, " classes. Give --class=N, with N from 0 to ", classes - 1,
                    ".");
  }
  // A GPU that is full says so at once. A CPU's process is killed, or swaps for hours.
  if (generator.parameters().compute().device.is_cpu()) {
    check_fits_memory(
        least_bytes_to_paint(generator.architecture(), shape()),
        concat("A picture of ", shape().width, 'x', shape().height, " from this model"),
        sampling.canvas ? "Give a smaller --size." : "Use a larger machine, or a smaller model.");
  }
}

Shot Sampler::shot(uint32_t seed) const {
  return {at::tensor(seeded_normals(seed, generator_.architecture().generator.z_dim), at::kDouble),
          sampling_.psi, seed};
}

Series Sampler::series(std::vector<uint32_t> seeds) const {
  // Shared, because a Series is copied into those that are made from it.
  const auto list = std::make_shared<const std::vector<uint32_t>>(std::move(seeds));
  return {std::ssize(*list), [this, list](int64_t index) { return shot((*list)[index]); }};
}

at::Tensor Sampler::map(const at::Tensor& z) const {
  const at::NoGradGuard no_grad;
  const at::TensorOptions options = generator_.parameters().compute().options();
  at::Tensor labels;
  if (const int64_t classes = generator_.architecture().image.label_dim; classes > 0) {
    labels = at::zeros({z.size(0), classes}, options);
    labels.select(1, sampling_.label.value_or(0)).fill_(1);
  }
  return generator_.map(z.to(options), labels);
}

at::Tensor Sampler::latents(const std::vector<Shot>& shots) const {
  std::vector<at::Tensor> given;
  for (const Shot& shot : shots) given.push_back(shot.latent);
  const at::Tensor stacked = at::stack(given).to(generator_.parameters().compute().options());
  at::Tensor ws = stacked.dim() == 2 ? generator_.broadcast(map(stacked)) : stacked;
  const auto cutoff = space() == Space::kW ? std::optional(kTruncatedInW) : std::nullopt;
  for (int64_t i = 0; i < ws.size(0); ++i) {
    // The rows may differ, so each is broadcast by itself, and kept for its own layer.
    if (shots[i].psi != 1) ws[i].copy_(generator_.broadcast(ws[i], shots[i].psi, cutoff).diagonal().t());
  }
  return ws;
}

at::Tensor Sampler::pictures(std::span<const uint32_t> seeds) const {
  std::vector<Shot> shots;
  for (const uint32_t seed : seeds) shots.push_back(shot(seed));
  return synthesize(shots);
}

void Sampler::paint(const Series& series, const io::Progress& progress,
                    const std::function<void(int64_t, const at::Tensor&)>& take) const {
  constexpr auto kTask = "Generating";
  if (progress) progress(kTask, 0, series.length);
  for (int64_t done = 0; done < series.length;) {
    const int64_t first = done;
    std::vector<Shot> shots;
    while (done < series.length && shots.size() < batch_size()) shots.push_back(series.shot(done++));
    take(first, synthesize(shots));
    if (progress) progress(kTask, done, series.length);
  }
}

size_t Sampler::batch_size() const {
  const double budget = generator_.parameters().compute().device.is_cpu() ? 1024 : 4096;
  const io::ImageShape picture = shape();
  return static_cast<size_t>(std::clamp(budget / std::sqrt(picture.width * picture.height), 1.0, 32.0));
}

io::ImageShape Sampler::shape() const {
  const networks::ImageSpec& image = generator_.architecture().image;
  const Canvas canvas = sampling_.canvas.value_or(Canvas{image.resolution, image.resolution});
  return {canvas.width, canvas.height, image.channels};
}

at::Tensor Sampler::synthesize(const std::vector<Shot>& shots) const {
  const at::NoGradGuard no_grad;
  return networks::to_pixels(generator_.synthesize(latents(shots), noise(shots), refit_));
}

networks::NoiseSource Sampler::noise(const std::vector<Shot>& shots) const {
  if (sampling_.noise == NoiseMode::kConstant) return networks::constant_noise;
  if (sampling_.noise == NoiseMode::kNone) return networks::no_noise;
  return [&shots](int64_t layer, const at::Tensor& constant) {
    std::vector<at::Tensor> fields;
    for (const Shot& shot : shots) {
      const auto seed = static_cast<uint32_t>(random_key(shot.noise_seed, concat("noise of layer ", layer)));
      fields.push_back(at::tensor(seeded_normals(seed, constant.numel()), at::kDouble));
    }
    return at::stack(fields).to(constant.options()).view({-1, 1, constant.size(0), constant.size(1)});
  };
}

}  // namespace topgan::inference
