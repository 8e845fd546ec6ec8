#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstddef>
#include <string_view>

namespace topgan::io {

inline constexpr size_t kMaxJsonBytes = size_t{512} << 20;
inline constexpr size_t kMaxJsonValues = 16'000'000;
inline constexpr size_t kMaxJsonDepth = 64;

// Parses JSON from a user's file. Throws UserError, which starts with `name`, with the line and column of
// a fault or with the limit that the text passes. A UTF-8 byte order mark is skipped.
nlohmann::json parse_json(std::string_view text, std::string_view name);

}  // namespace topgan::io
