// Reads what torchrun and srun tell the processes that they start.
#pragma once

#include <functional>
#include <optional>
#include <string>

namespace topgan::launch {

// One process's place in a job that torchrun or srun started.
struct RankInfo {
  std::string starter;  // "torchrun", "srun", or "another launcher" that sets torchrun's variables.
  int rank = 0;
  int size = 1;
  int local_rank = 0;        // Among the processes of this machine.
  int local_size = 1;        // If the starter does not tell, the least that it can be.
  bool one_machine = false;  // Whether all processes are known to be on this one.
  std::optional<int> cores;  // Those set aside for this process, if not an equal share of the machine's.
  int restarts = 0;          // How often torchrun has started this machine's processes before.
  std::string launch_id;     // The same in each of those attempts, and in no other launch. Empty if unknown.

  // The address of the rendezvous. Rank 0 serves that port, unless torchrun does.
  std::string host;
  int port = 0;
  bool starter_serves_port = false;
};

// Looks up an environment variable.
using Environment = std::function<std::optional<std::string>(const char* name)>;

// Nothing for a process that is to start its own workers, as in a plain line of a batch script.
// Throws UserError if the variables are incomplete or make no sense.
std::optional<RankInfo> find_rank_info();
std::optional<RankInfo> find_rank_info(const Environment& environment);

}  // namespace topgan::launch
