// StyleGAN2's generator (Karras et al. 2020, figures 2d and 7).
#pragma once

#include <optional>
#include <vector>

#include "networks/generator.h"
#include "networks/stylegan2/styles.h"

namespace topgan::networks::stylegan2 {

struct GeneratorBlock {
  int64_t resolution;
  at::ScalarType type;
  std::optional<StyleLayer> conv0;  // Upsamples. The 4×4 block has none.
  StyleLayer conv1;
  std::optional<Conv2d> skip;  // Around both, in the residual topology.
  std::optional<ToRgb> torgb;
};

class Generator final : public networks::Generator {
 public:
  Generator(const SynthesisSpec& synthesis, const GeneratorSpec& spec, const ImageSpec& image,
            const Compute& compute, Seed seed);

  at::Tensor map(const at::Tensor& z, const at::Tensor& labels) const override { return mapping_(z, labels); }
  at::Tensor synthesize_and_sum(const at::Tensor& w, const at::Tensor& ws, const NoiseSource& noise,
                                const at::Tensor& sums) const override;
  int64_t num_sums() const override { return w_dim(); }
  void update_buffers(const at::Tensor& means) override;

  int64_t num_ws() const override;
  const at::Tensor& w_avg() const override { return w_avg_; }
  const Parameters& parameters() const override { return parameters_; }
  std::unique_ptr<networks::Generator> make_like(const Compute& compute) const override {
    return std::make_unique<Generator>(synthesis_, spec(), image(), compute, std::nullopt);
  }
  Traits traits() const override {
    return {.has_noise = synthesis_.use_noise,
            .can_resize = true,
            .updates_buffers_in_own_steps = true,
            .layers_truncated_in_w = 8,
            .feature_copies = 6};
  }
  std::vector<FeatureMap> feature_maps() const override { return layout_.feature_maps(); }
  std::optional<int64_t> block_of(std::string_view tensor) const override;
  std::vector<at::Tensor> style_weights() const override;

 private:
  at::Tensor synthesis(const at::Tensor& ws, const SynthesisOptions& options) const override;

  GeneratorBlock make_block(int64_t resolution);
  std::vector<GeneratorBlock> make_blocks();

  SynthesisSpec synthesis_;
  Blocks layout_;
  Parameters parameters_;
  at::Tensor w_avg_;
  Mapping mapping_;
  at::Tensor constant_;
  std::vector<GeneratorBlock> blocks_;
  StyleComputer styles_;
};

// These answer the functions of the same names in networks/architecture/factory.h.
inline std::unique_ptr<networks::Generator> make_generator(const SynthesisSpec& synthesis,
                                                           const GeneratorSpec& spec, const ImageSpec& image,
                                                           const Compute& compute, Seed seed) {
  return std::make_unique<Generator>(synthesis, spec, image, compute, seed);
}
std::map<std::string, std::string> adapt_weights(const SynthesisSpec& synthesis, const GeneratorSpec& spec,
                                                 const ImageSpec& image, NamedTensors& tensors,
                                                 const NamedTensors& to);

}  // namespace topgan::networks::stylegan2
