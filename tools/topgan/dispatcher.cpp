// The one command that an installation puts on the PATH: `topgan NAME …` becomes the program NAME.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <vector>

#include "base/errors.h"
#include "base/printable.h"

namespace topgan::tools {
namespace {

struct Entry {
  std::string name;
  std::string program;  // The same, but in a wheel.
  std::string summary;
};

const std::vector<Entry> kCommands = {
#include "commands.inc"  // Written by list_commands.cmake.
    {"export", "",
     "Writes a model as ONNX, as a pickle or for rosinality's code. Part of the Python package."},
};

std::string usage() {
  std::string text =
      "Usage:\n  topgan COMMAND [FLAGS]\n  topgan COMMAND --help\n  topgan --version\n\nCommands:\n";
  for (const Entry& entry : kCommands) text += fmt::format("  {:<26} {}\n", entry.name, entry.summary);
  return text + "\nExample:\n  topgan train --data=photos --gpus=2 --auto-resume\n";
}

// Returns only by throwing. The process stays the same, so signals and the exit status are the command's own.
[[noreturn]] void become(const std::string& typed, const std::string& own_name,
                         std::vector<std::string> arguments) {
  std::string command = typed;
  std::ranges::replace(command, '-', '_');
  const auto entry = std::ranges::find(kCommands, command, &Entry::name);
  if (entry == kCommands.end()) throw UserError("topgan has no command \"{}\".\n\n{}", typed, usage());
  if (entry->program.empty()) {
    throw UserError(
        "{0} is part of the Python package. Install it with `pip install .` in topgan's checkout, and run "
        "`python3 -m topgan {0}`.\n",
        command);
  }
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  const auto program = prefix / TOPGAN_PRIVATE_FOLDER / entry->program;
  std::string name = fmt::format("{} {}", own_name, command);  // See base/invocation.h.
  std::vector<char*> words = {name.data()};
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  execv(program.c_str(), words.data());
  const int error = errno;
  throw UserError(
      "Cannot start {}: {}. Move the whole installation, or link to bin/topgan; a copy of that file alone "
      "can't work.\n",
      program.string(), std::strerror(error));
}

}  // namespace
}  // namespace topgan::tools

int main(int argc, char** argv) try {
  const std::string first = argc > 1 ? argv[1] : "--help";
  if (first == "help" && argc > 2) topgan::tools::become(argv[2], argv[0], {"--help"});
  if (first == "--help" || first == "-h" || first == "help") {
    std::cout << topgan::tools::usage();
    return 0;
  }
  if (first == "--version") topgan::tools::become("train", argv[0], {"--version"});
  topgan::tools::become(first, argv[0], {argv + 2, argv + argc});
} catch (const topgan::Error& error) {
  std::cerr << "Error: " << topgan::printable_lines(error.what());
  return topgan::Error::kExitStatus;
}
