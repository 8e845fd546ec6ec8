// HTTP requests that are tried again after what may pass. Both throw the last attempt's HttpError.
#pragma once

#include <filesystem>
#include <string>

#include "io/progress.h"

namespace topgan::io {

// Makes the file's folder too. The file appears whole or not at all. Throws WriteError.
void fetch_file(const std::string& url, const std::filesystem::path& path, const Progress& progress);

inline constexpr size_t kMaxFetchedTextBytes = size_t{4} << 20;
std::string fetch_text(const std::string& url);

}  // namespace topgan::io
