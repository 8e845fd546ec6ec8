// The mock's cards, as the MOCKGPU_ variables and CUDA_VISIBLE_DEVICES describe them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace topgan::mock {

int device_count();

// The card's place in the machine, whichever cards are hidden.
int card_of(int device);

// MOCKGPU_<name> for this device. A list has a value for each card, and its last serves the rest.
int64_t setting(const char* name, int64_t otherwise, int device);

inline thread_local int current_device = 0;

// On the current device, as most calls of the runtime do. A process may have only one.
void open_context();
bool has_context(int device);

int compute_capability(int device);
size_t total_memory(int device);

}  // namespace topgan::mock
