#pragma once

#include <nlohmann/json_fwd.hpp>

#include "job/options/train_flags.h"

namespace topgan::job {

// An object from names to values. Reading checks them as if they were typed.
nlohmann::json flags_to_json(const TrainFlags& flags);
TrainFlags flags_from_json(const nlohmann::json& object);

// A command line's flags over those of its --config file, and without those that only say "nothing".
// Throws UserError for what this build can't do.
TrainFlags complete_flags(const TrainFlags& command_line);

}  // namespace topgan::job
