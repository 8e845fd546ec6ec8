#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ops/backend/augment_parameters.h"

namespace topgan::training {

using ops::AugmentSpec;

// The transforms that an --augpipe name stands for, or nothing if there is no such name.
std::optional<AugmentSpec> augment_preset(std::string_view name);
std::vector<std::string_view> augment_preset_names();

}  // namespace topgan::training
