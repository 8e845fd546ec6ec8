#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/flags.h"

namespace topgan::training {

// An object from names to values. Reading checks them as if they were typed.
nlohmann::json flags_to_json(const Flags& flags);
Flags flags_from_json(const nlohmann::json& object);

// A command line's flags over those of its --config file, and without those that only say "nothing".
// Throws UserError for what this build can't do.
Flags complete_flags(const Flags& command_line);

}  // namespace topgan::training
