// What all commands share: flags, --help, --version, and how progress and errors reach the user.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/flags.h"
#include "io/progress.h"

namespace topgan::tools {

struct Command {
  std::string name;
  std::string summary;  // One sentence.
  std::string example;  // Its arguments.
  std::vector<Flag> flags;
  std::string operands;  // For the help, such as "MODEL FILE", if it takes words without a flag.
};

// Flags are written --name=value or --name value, and a switch may stand alone. Throws UserError.
Flags parse_arguments(const Command& command, const std::vector<std::string>& arguments);

// The whole of a command's main. Returns what `body` returns; or prints the message of what it throws, and
// returns 2 for an Error and 1 for any other.
int run_command(const Command& command, int argc, const char* const* argv,
                const std::function<int(const Flags&)>& body);

// The same for a command with operands. They may stand before, between and after the flags, and `body` checks
// their number.
using Operands = std::vector<std::string>;
int run_command(const Command& command, int argc, const char* const* argv,
                const std::function<int(const Flags&, const Operands&)>& body);

// On standard output.
io::Progress progress_bar();

// Names the URL or model that is about to be downloaded, if there is one.
void announce_download(const std::optional<std::string>& source);

// For --version: lines on CUDA, cuDNN, NCCL and the kernels, as this process finds them. Null in a command
// without tensors, which starts quickly because it does not load LibTorch.
[[gnu::weak]] std::string describe_computing();

}  // namespace topgan::tools
