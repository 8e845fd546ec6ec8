// The text of --help. The manual's table of flags is made from the same parts.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/command.h"

namespace topgan::tools {

inline bool is_switch(const Flag& flag) { return std::holds_alternative<Flag::Switch>(flag.type); }

// What stands for the value of a flag that is no switch, such as "N" or "FILE".
std::string placeholder(const Flag& flag);

// The flag's help, with its choices, its default and its other name.
std::string description(const Flag& flag);

// Each once, in the order of their first flags.
std::vector<std::string> headings_of(const std::vector<Flag>& flags);

std::string help(const Command& command);

}  // namespace topgan::tools
