// The generator's layers. A modulated convolution begins by scaling its input by its styles. Here the layer
// before does that in its own last pass over the features, where it is free. So a layer knows its Consumers,
// and hands them Features that already carry their styles.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "networks/generator.h"
#include "networks/stylegan2/layers.h"
#include "ops/modulated_conv2d.h"

namespace topgan::networks::stylegan2 {

// What all layers share in one call of the synthesis network.
struct SynthesisInputs {
  std::vector<at::Tensor> scaled_ws;  // The rows of ws, divided by √w_dim.
  const NoiseSource& noise;
  const FeatureResizer& resize;

  at::Tensor resized(const at::Tensor& x, int64_t resolution) const {
    return resize ? resize(x, resolution) : x;
  }
};

// Features times the styles of each layer that reads them.
struct Features {
  at::Tensor for_conv, for_torgb;
  std::optional<ops::Modulation> modulation;  // Whose styles `for_conv` carries.
};

class StyleLayer;
class ToRgb;

// The layers that read a style layer's output: the next one, its block's toRGB, or both.
struct Consumers {
  const StyleLayer* conv = nullptr;
  const ToRgb* torgb = nullptr;
};

// w to one style per input channel.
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

// Modulation, convolution, demodulation, noise, bias and activation.
class StyleLayer {
 public:
  StyleLayer(Parameters& parameters, const std::string& name, const GeneratorSpec& generator,
             const StyleLayerSpec& spec);

  // They must stay where they are for as long as this layer is used.
  void feed(const Consumers& consumers) { consumers_ = consumers; }

  // The input of the first layer, which no layer before has styled.
  Features styled_input(const at::Tensor& constant, const SynthesisInputs& inputs) const;

  Features operator()(const Features& x, const SynthesisInputs& inputs) const;

  // The same, with `merge` applied to the plain output before any consumer sees it. That takes one more pass.
  Features merged(const Features& x, const SynthesisInputs& inputs,
                  const std::function<at::Tensor(const at::Tensor&)>& merge) const;

 private:
  class ConsumerStyles;

  ops::Modulation modulation(const SynthesisInputs& inputs) const;

  // The output times each of the scales; without any, the output itself.
  std::vector<at::Tensor> outputs(const Features& x, const SynthesisInputs& inputs,
                                  const std::vector<at::Tensor>& scales) const;

  StyleLayerSpec spec_;
  Affine affine_;
  at::Tensor weight_, bias_, noise_strength_, noise_const_;
  ops::Resampling resampling_;
  ops::Activation activation_;
  Consumers consumers_;
};

class ToRgb {
 public:
  ToRgb(Parameters& parameters, const std::string& name, const Architecture& architecture, int64_t inputs,
        int64_t row);

  at::Tensor styles(const SynthesisInputs& inputs) const;

  // Takes its share out of `x`, so that the next block does not hold that memory.
  at::Tensor operator()(Features& x) const;

 private:
  int64_t row_;
  Affine affine_;
  at::Tensor weight_, bias_;
  ops::Activation activation_;
};

}  // namespace topgan::networks::stylegan2
