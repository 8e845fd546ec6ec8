// For fine-tuning: a model's tensors, reshaped for other labels, proportions or colours so that it starts
// with its old pictures as far as it can.
#pragma once

#include "networks/checkpoint/model.h"

namespace topgan::networks {

struct AdaptedWeights {
  NamedTensors tensors;                        // All of the model's.
  std::map<std::string, std::string> changes;  // What was done to those that changed, by their names.
};

AdaptedWeights adapt_weights(const Model& model, const NamedTensors& to);

}  // namespace topgan::networks
