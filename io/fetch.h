// HTTP requests that are tried again after what may pass. Both throw the last attempt's HttpError.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "io/progress.h"

namespace topgan::io {

// A server that asks for a longer wait is not waited for.
inline constexpr std::chrono::seconds kLongestRetryAfter{300};

// Makes the file's folder too. The file appears whole or not at all, and what an earlier attempt or command
// has received is not fetched again. `token` is as in an HttpRequest. Throws WriteError.
void fetch_file(const std::string& url, const std::string& token, const std::filesystem::path& path,
                const Progress& progress);

inline constexpr size_t kMaxFetchedTextBytes = size_t{4} << 20;
std::string fetch_text(const std::string& url, const std::string& token, const Progress& progress);

}  // namespace topgan::io
