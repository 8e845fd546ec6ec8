#pragma once

#include <string_view>

namespace topgan {

// Throws UserError if a task, which needs at least that many bytes, can't fit in usable_memory().
void check_fits_memory(double least_bytes, std::string_view task, std::string_view remedy);

}  // namespace topgan
