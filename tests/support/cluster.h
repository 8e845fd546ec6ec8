// Commands as torchrun and srun start them, with all the "machines" on loopback.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "tests/support/process.h"

namespace topgan::testing {

// Whether LibTorch came with the Python package, and python3 can use it.
bool has_torchrun();

struct TorchrunNode {
  int port = 0;
  int node = 0;
  int nodes = 2;
  int processes = 1;  // On this node.
  int max_restarts = 0;
};

// The real torchrun, as one node of several.
Command under_torchrun(const Command& command, const TorchrunNode& node);

struct SrunTask {
  int port = 0;
  int rank = 0;
  int nodes = 2;
  int tasks_per_node = 1;
};

// The command with the variables that srun(1) documents.
Command under_srun(Command command, const SrunTask& task);

// The TCP addresses on which a process listens, such as "127.0.0.1" or "::".
std::vector<std::string> listening_addresses(pid_t id);

}  // namespace topgan::testing
