// All that the generator derives from ws and from its weights before it touches any features. Each step
// serves all layers at once, since one small operator per layer would cost more than its arithmetic.
#pragma once

#include <vector>

#include "networks/stylegan2/style_layers.h"

namespace topgan::networks::stylegan2 {

struct Styles {
  at::Tensor of_first_layer;
  std::vector<LayerInputs> layers;  // By row of ws.
};

class StyleComputer {
 public:
  // `layers` are by row of ws. The toRGB layers are those of the last blocks. All must stay where they are.
  StyleComputer(std::vector<const StyleLayer*> layers, std::vector<const ToRgb*> torgbs);

  Styles operator()(const at::Tensor& ws) const;

 private:
  std::vector<at::Tensor> to_rgb_weights(const at::Tensor& ws) const;

  std::vector<const StyleLayer*> layers_;
  std::vector<const ToRgb*> torgbs_;
  at::Tensor to_rgb_gains_;  // [toRGB layers, 1, 1]
};

}  // namespace topgan::networks::stylegan2
