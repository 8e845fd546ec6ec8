#include "inference/sampler.h"

#include <ATen/ATen.h>

#include "base/random.h"
#include "base/user_error.h"
#include "inference/seeds.h"
#include "networks/pixels.h"

namespace topgan::inference {
namespace {

// A row of `width` normals per seed.
at::Tensor seeded_rows(std::span<const uint32_t> seeds, int64_t width, const networks::Compute& compute) {
  std::vector<at::Tensor> rows;
  for (const uint32_t seed : seeds) rows.push_back(at::tensor(seeded_normals(seed, width), at::kDouble));
  return at::stack(rows).to(at::kFloat).to(compute.options());
}

}  // namespace

Sampler::Sampler(const networks::Generator& generator, const Sampling& sampling)
    : generator_(generator), sampling_(sampling) {
  const int64_t classes = generator.architecture().image.label_dim;
  const int64_t label = sampling.label.value_or(-1);
  if (classes > 0 && (label < 0 || label >= classes)) {
    throw UserError("This model has ", classes, " classes. Give --class=N, with N from 0 to ", classes - 1,
                    ".");
  }
}

at::Tensor Sampler::latents(std::span<const uint32_t> seeds) const {
  const at::NoGradGuard no_grad;
  const networks::Architecture& architecture = generator_.architecture();
  const at::Tensor z = seeded_rows(seeds, architecture.generator.z_dim, generator_.parameters().compute());
  at::Tensor labels;
  if (architecture.image.label_dim > 0) {
    labels = z.new_zeros({z.size(0), architecture.image.label_dim});
    labels.select(1, sampling_.label.value_or(0)).fill_(1);
  }
  return generator_.broadcast(generator_.map(z, labels), sampling_.psi);
}

at::Tensor Sampler::pictures(std::span<const uint32_t> seeds) const {
  const at::NoGradGuard no_grad;
  return networks::to_pixels(generator_.synthesize(latents(seeds), noise(seeds)));
}

size_t Sampler::batch_size() const {
  return std::clamp<int64_t>(1024 / generator_.architecture().image.resolution, 1, 32);
}

networks::NoiseSource Sampler::noise(std::span<const uint32_t> seeds) const {
  if (sampling_.noise == NoiseMode::kConstant) return networks::constant_noise;
  if (sampling_.noise == NoiseMode::kNone) return networks::no_noise;
  return [this, seeds](int64_t layer, const at::Tensor& constant) {
    std::vector<uint32_t> layer_seeds;
    for (const uint32_t seed : seeds) {
      layer_seeds.push_back(static_cast<uint32_t>(random_key(seed, concat("noise of layer ", layer))));
    }
    return seeded_rows(layer_seeds, constant.numel(), generator_.parameters().compute())
        .view({-1, 1, constant.size(0), constant.size(1)});
  };
}

}  // namespace topgan::inference
