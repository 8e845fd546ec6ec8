// How a run is described to its user.
#pragma once

#include <string>
#include <vector>

#include "launch/placement.h"
#include "training/data/training_set.h"
#include "training/recipe.h"
#include "training/run/plan.h"

namespace topgan::training {

// The part of a run folder's name that follows its number.
std::string folder_description(const Settings& settings, const std::string& data_name, int processes);

// Whether such a folder, with its number, was made for data of this name.
bool is_named_after(const std::string& folder_name, const std::string& data_name);

// The lines that tell what is trained, and how.
std::vector<std::string> summarise(const Plan& plan, const TrainingSet& set,
                                   const launch::Placement& placement);

// When k first drops and when it reaches its floor, with a warning if it would hardly drop by the end.
std::vector<std::string> summarise_topk(const TopkSpec& spec, int64_t batch, double epoch_kimg,
                                        double total_kimg);

}  // namespace topgan::training
