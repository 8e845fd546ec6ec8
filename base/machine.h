#pragma once

#include <string>
#include <string_view>

namespace topgan {

// The cores that this process may use, which on a cluster or in a container are fewer than the machine has.
int usable_cores();

// The bytes of memory and swap that this process may use, under the same limits.
double usable_memory();

// The processor's model, as the system names it.
std::string cpu_name();

// In seconds since 1970.
double wall_clock();

// Throws UserError if a task, which needs at least that many bytes, can't fit in usable_memory().
void check_fits_memory(double least_bytes, std::string_view task, std::string_view remedy);

}  // namespace topgan
