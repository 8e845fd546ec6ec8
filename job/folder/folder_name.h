#pragma once

#include <string>

#include "job/options/settings.h"

namespace topgan::job {

// The part of a run folder's name that follows its number.
std::string folder_description(const Settings& settings, const std::string& data_name, int processes);

// Whether such a folder, with its number, was made for data of this name.
bool is_named_after(const std::string& folder_name, const std::string& data_name);

}  // namespace topgan::job
