#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace topgan::io {

// Told how far a long task has come, on the thread that asked for it. The last call of a task has
// done == total, and a total of 0 is unknown. It may be empty, and it may throw to end the task.
using Progress = std::function<void(std::string_view task, int64_t done, int64_t total)>;

}  // namespace topgan::io
