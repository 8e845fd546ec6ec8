// The generator's layers. Each takes features that already carry its styles, since the layer before applies
// them for free. So each has two steps: modulation() from w, and then the layer itself.
#pragma once

#include "networks/generator.h"
#include "networks/layers.h"
#include "ops/modulated_conv2d.h"

namespace topgan::networks {

// w to one style per input channel. It takes w already divided by √w_dim, which all layers share.
class Affine {
 public:
  Affine(Parameters& parameters, const std::string& owner, int64_t w_dim, int64_t channels);
  at::Tensor operator()(const at::Tensor& scaled_w) const { return at::addmm(bias_, scaled_w, weight_.t()); }

 private:
  at::Tensor weight_, bias_;
};

struct StyleLayerSpec {
  int64_t inputs, outputs, resolution;
  int64_t row;  // Of ws.
  int64_t up = 1;
  double gain = 1;
  at::ScalarType type = at::kFloat;
};

class StyleLayer {
 public:
  StyleLayer(Parameters& parameters, const std::string& name, const GeneratorSpec& generator,
             const StyleLayerSpec& spec);

  ops::Modulation modulation(const std::vector<at::Tensor>& scaled_ws) const;

  // The output times each of `next_styles`; without any, the output itself.
  std::vector<at::Tensor> operator()(const at::Tensor& styled, const ops::Modulation& modulation,
                                     const NoiseSource& noise, const Refit& refit,
                                     const std::vector<at::Tensor>& next_styles) const;

 private:
  StyleLayerSpec spec_;
  Affine affine_;
  at::Tensor weight_, bias_, noise_strength_, noise_const_;
  ops::Resampling resampling_;
  ops::Activation activation_;
};

class ToRgb {
 public:
  ToRgb(Parameters& parameters, const std::string& name, const Architecture& architecture, int64_t inputs,
        int64_t row);

  at::Tensor styles(const std::vector<at::Tensor>& scaled_ws) const;
  at::Tensor operator()(const at::Tensor& styled) const;

 private:
  int64_t row_;
  Affine affine_;
  at::Tensor weight_, bias_;
  ops::Activation activation_;
};

}  // namespace topgan::networks
