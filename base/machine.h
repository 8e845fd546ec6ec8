#pragma once

namespace topgan {

// The cores that this process may use, which on a cluster or in a container are fewer than the machine has.
int usable_cores();

// In seconds since 1970.
double wall_clock();

}  // namespace topgan
