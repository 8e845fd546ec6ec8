// A whole training job, from flags to an exit status.
#pragma once

#include <string>

#include "base/flags.h"

namespace topgan::training {

// Call this first in main. In a process that run_job started, it trains and exits.
void enable_workers();

// Takes values of train_flags(). `program` is the first word of the commands that it prints.
int run_job(const Flags& command_line, const std::string& program);

}  // namespace topgan::training
