#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "io/progress.h"

namespace topgan::io {

bool is_url(std::string_view text);

// The file of an earlier download: ours, in downloads/ of the cache (see cache_folder), or the Python tools'.
std::optional<std::filesystem::path> find_download(const std::string& url,
                                                   const std::filesystem::path& cache_dir);

// The same, downloading it first if there is none, or copying the Python tools' into a given `cache_dir`.
// Follows redirects and retries what may pass. The file appears whole or not at all. Throws UserError, which
// says where to put a copy that was got another way.
std::filesystem::path download(const std::string& url, const std::filesystem::path& cache_dir,
                               const Progress& progress = {});

}  // namespace topgan::io
