// Settings that OpenMP and the C library read only when a program is loaded.
#pragma once

namespace topgan {

// Sets those that the user has not, for the next exec. Returns whether there were any.
bool set_runtime_variables();

}  // namespace topgan
