// The tests of this folder run on the mock GPUs, and so do the commands that they start.
#pragma once

#include <c10/core/Device.h>

#include "bench/mock_gpu.h"
#include "tests/tools/train_fixture.h"

namespace topgan::testing {

using bench::Activity;
using bench::total;
using Variables = std::map<std::string, std::string>;

inline const c10::Device kGpu(c10::kCUDA, 0);

inline Activity take_activity() { return bench::find_mock_gpu()->take_activity(); }

// A command with --device=cuda in place of --device=cpu, on a mock of its own with these variables.
Command on_mock(Command command, const Variables& variables = {});

// A figure of each process's summary in a command's output, such as "reserved MiB".
std::vector<int64_t> summarised(const Outcome& outcome, const std::string& figure);

}  // namespace topgan::testing
