#pragma once

#include <cstdint>
#include <variant>
#include <vector>

namespace topgan::data {

inline constexpr int64_t kMaxLabelDim = 100'000;

// A class number, or a vector that is used as it is.
using Label = std::variant<int64_t, std::vector<float>>;

}  // namespace topgan::data
