#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace topgan::inference {

inline constexpr size_t kMaxSeeds = 10'000'000;

// A list such as "0-9,85", whose ranges include both ends. Throws UserError, which names `flag`.
std::vector<uint32_t> parse_seeds(std::string_view list, std::string_view flag);

}  // namespace topgan::inference
