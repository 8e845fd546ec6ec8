#pragma once

#include <string>

namespace topgan {

// The cores that this process may use, which on a cluster or in a container are fewer than the machine has.
int usable_cores();

// The bytes of memory and swap that this process may use, under the same limits.
double usable_memory();

// The processor's model, as the system names it.
std::string cpu_name();

// In seconds since 1970.
double wall_clock();

}  // namespace topgan
