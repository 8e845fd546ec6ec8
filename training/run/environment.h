// environment.json: what each start of a run ran on. It is kept out of the snapshots, so that the same
// command writes the same snapshot anywhere.
#pragma once

#include <optional>
#include <string>

#include "launch/placement.h"
#include "networks/weights/model.h"
#include "training/run/plan.h"
#include "training/run/run_folder.h"

namespace topgan::training {

// Of the names and values of the model's tensors.
std::string model_checksum(const networks::Model& model);

// An entry, as JSON. `checksum` is that of the plan's model, if it has one.
std::string describe_start(const Plan& plan, const launch::Placement& placement, const std::string& checksum);

// Adds the entry to the folder's list. Throws UserError.
void record_start(const RunFolder& folder, const std::string& entry);

}  // namespace topgan::training
