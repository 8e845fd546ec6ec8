#pragma once

#include <filesystem>

namespace topgan::io {

// Makes the folder if need be, and closes it to other users. Its parents get the usual mode, since a cache
// may be shared. Throws WriteError, also for a folder that is another user's.
void make_private_folder(const std::filesystem::path& path);

}  // namespace topgan::io
