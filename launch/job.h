// Runs one function in each of a job's processes:
//
//   int main() {
//     launch::enable_workers(work);
//     return launch::run_job({.placement = launch::place({.gpus = 2}), .prepare = prepare});
//   }
//
// The calling process becomes the launcher. It starts this same program again for each worker, even for one,
// and watches them. Where torchrun or srun has started the processes, each is a worker itself.
#pragma once

#include <c10/core/Device.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "base/message.h"
#include "launch/communicator.h"
#include "launch/placement.h"

namespace topgan::launch {

struct Worker {
  Communicator& communicator;
  c10::Device device;   // If a GPU, it is already the current one.
  int threads;          // For the worker to apply.
  std::string name;     // For messages, such as "process 1 (cuda:1)".
  std::string payload;  // What Job::prepare returned.
};

// Returns an exit status. The job waits for all workers to return, and ends with the largest.
// An exception ends the job at once, with one message: a UserError or an IoError with status 2, and any
// other with status 1. All but a UserError may be restarted.
using Work = std::function<int(const Worker&)>;

// Call this first in main. In a process that a launcher started, it does the work and exits.
void enable_workers(Work work);

struct Job {
  Placement placement;

  // Checks the input and returns the payload for all workers, or nothing if there is no work to do.
  // Called in the launcher before any worker exists, and what it throws leaves run_job. Under torchrun and
  // srun, rank 0 alone calls it, as the start of its work. `restarting` tells that the job's earlier workers
  // have failed; torchrun restarts the whole program, so even the first call may see it.
  std::function<std::optional<std::string>(bool restarting)> prepare;

  // Under torchrun and srun, `placement` knows only the cards that this process sees. Before `prepare`, this
  // gets what all the job's cards have in common.
  std::function<void(const GpuCapabilities&)> on_common_gpu;

  // How long a worker may take to join, or stay frozen. One that is merely busy may take longer.
  Seconds timeout = std::chrono::minutes(5);

  int max_restarts = 0;

  // Tells the user of a failure, a restart or a Ctrl-C, perhaps from another thread. By default, on standard
  // error.
  MessageSink report;

  // What to advise if a worker is killed as the system kills those that exhaust its memory.
  std::function<std::string()> memory_advice;
};

// Returns the job's exit status, when none of the workers that it started is left.
// Under torchrun and srun, a job that ends by an exception or a death exits the process instead.
int run_job(const Job& job);

}  // namespace topgan::launch
