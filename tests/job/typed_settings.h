// Settings from flags as a user types them.
#pragma once

#include <nlohmann/json.hpp>

#include <sstream>

#include "job/options/settings.h"

namespace topgan::job {

// Takes every --name=value in the text.
inline Flags flags_in(const std::string& text) {
  Flags flags = no_flags();
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    if (word.starts_with("--") && equals != std::string::npos)
      flags.set(word.substr(2, equals - 2), word.substr(equals + 1));
  }
  return flags;
}

inline Settings continued(const Settings& earlier, const std::string& text, int processes = 1) {
  Settings settings = continued_settings(flags_in(text), nlohmann::json(earlier).get<Settings>());
  complete_settings(settings, {earlier.architecture.image}, {.processes = processes}, /*continues=*/true);
  return settings;
}

}  // namespace topgan::job
