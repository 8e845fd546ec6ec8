// The file that a flag names. For those that a command names itself, see io/outdir.h.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/flags.h"

namespace topgan::tools {

// For a command that writes one file: --outdir, and the place of a file's name under it.
Flag outdir_flag();
std::filesystem::path in_outdir(const Flags& flags, const std::filesystem::path& file);

Flag overwrite_flag();

// Throws UserError if something is at this path, unless --overwrite is given and it is neither one of the
// inputs nor a run's snapshot.
void check_output(const Flags& flags, const std::filesystem::path& output,
                  const std::vector<std::string>& inputs = {});

// Throws UserError if both name the same file.
void refuse_replacing_input(const std::filesystem::path& output, const std::filesystem::path& input);

}  // namespace topgan::tools
