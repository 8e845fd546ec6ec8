#pragma once

#include "networks/checkpoint/model.h"

namespace topgan::networks {

// Copies what fits of the model's tensors into `to`, which may be for another size, channel count or
// number of classes. Returns lines for the user on the layers that are adapted, new or dropped.
std::vector<std::string> transfer_weights(const Model& model, const NamedTensors& to);

}  // namespace topgan::networks
