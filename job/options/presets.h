// A preset is a list of settings, which fill in those that were not given.
#pragma once

#include "base/flags.h"

namespace topgan::job {

inline constexpr std::string_view kSmallDataPreset = "small-data";
inline constexpr std::string_view kLimitedDataPreset = "limited-data";
inline constexpr int kDemoProcesses = 2;

std::vector<std::string_view> preset_names();

// The settings that a preset has for all pictures.
Flags listed_settings(std::string_view preset);

// The preset that --cfg names, with the demo's settings if there is no --data. Some follow from the size and
// the batch, and the learning rate may follow --cmax. Only with a typed --cfg=auto does the batch follow the
// number of processes.
Flags preset_of(const Flags& flags, const ImageSpec& image, int processes, bool fine_tunes);

}  // namespace topgan::job
