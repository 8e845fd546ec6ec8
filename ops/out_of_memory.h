#pragma once

#include <c10/core/Device.h>

#include <optional>
#include <string>

namespace topgan::ops {

// If an error means too little memory, a clause such as "ran out of memory on cuda:0". Where that is only the
// usual cause, the clause says so and quotes the library.
std::optional<std::string> describe_out_of_memory(const std::exception& error, c10::Device device);

}  // namespace topgan::ops
