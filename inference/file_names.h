// Numbers in the names of files, as the Python tools write them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace topgan::inference {

// Such as "100.0", "0.01" or "1e-05".
std::string python_number(double number);

// The numbers joined. So that two lists fit in one name, a long one is cut, and ends in a digest of the
// whole.
std::string listed_in_name(const std::vector<uint32_t>& numbers, const std::string& separator);

}  // namespace topgan::inference
