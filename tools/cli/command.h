// What all commands share: flags, --help, --version, and how errors reach the user.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/flags.h"

namespace topgan::tools {

struct Command {
  std::string name;
  std::string summary;  // One sentence.
  std::string example;  // Its arguments.
  std::vector<Flag> flags;
  std::string operands;  // For the help, such as "MODEL FILE", if it is run with operands.h.
};

// Flags are written --name=value or --name value, and a switch may stand alone. Throws UserError.
Flags parse_arguments(const Command& command, const std::vector<std::string>& arguments);

// The whole of a command's main. Returns what `body` returns; or prints the message of what it throws, and
// returns 2 for a UserError and 1 for any other.
int run_command(const Command& command, int argc, const char* const* argv,
                const std::function<int(const Flags&)>& body);

}  // namespace topgan::tools
