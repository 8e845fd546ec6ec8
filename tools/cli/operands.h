// For the commands that also take words without a flag, as in `export_weights MODEL FILE`.
#pragma once

#include "tools/cli/command.h"

namespace topgan::tools {

using Operands = std::vector<std::string>;

// As run_command. Operands may stand before, between and after the flags, and `body` checks their number.
int run_command_with_operands(const Command& command, int argc, const char* const* argv,
                              const std::function<int(const Flags&, const Operands&)>& body);

}  // namespace topgan::tools
