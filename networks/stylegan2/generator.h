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
  Generator(const Architecture& architecture, const Compute& compute, uint64_t seed);

  at::Tensor map(const at::Tensor& z, const at::Tensor& labels) const override { return mapping_(z, labels); }
  int64_t num_ws() const override;
  const at::Tensor& w_avg() const override { return w_avg_; }
  io::ImageShape image_shape() const override { return shape_of(architecture_.image); }
  const Architecture& architecture() const override { return architecture_; }
  const Parameters& parameters() const override { return parameters_; }

 private:
  at::Tensor synthesis(const at::Tensor& ws, const NoiseSource& noise,
                       const FeatureResizer& resize) const override;

  Architecture architecture_;
  Parameters parameters_;
  at::Tensor w_avg_;
  Mapping mapping_;
  at::Tensor constant_;
  std::vector<GeneratorBlock> blocks_;
  StyleComputer styles_;
};

}  // namespace topgan::networks::stylegan2
