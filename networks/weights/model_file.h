// The one place that opens a model, of whatever kind.
#pragma once

#include <string>

#include "networks/weights/model.h"

namespace topgan::networks {

// `source` is what --network or --resume was given. Throws UserError if it can't be read.
Model open_model(const std::string& source);

}  // namespace topgan::networks
