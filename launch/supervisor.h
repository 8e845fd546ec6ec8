// Decides from the workers' heartbeats and exit reasons when a job is over, and why.
//
// Every job is judged by these rules. Only the way in which the facts arrive differs:
// - The launcher (launcher.h) reads them from shared memory and from wait(2). Workers could not stand in for
//   it: a lone one has no peer to find it frozen, and only a parent learns the signal that killed a process.
// - Under torchrun and srun no launcher of ours exists, and memory is not shared. So each worker has a
//   watchdog (watchdog.h), which reads them from the rendezvous store.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launch/exit_reason.h"
#include "launch/placement.h"

namespace topgan::launch {

constexpr std::chrono::milliseconds kHeartbeatInterval{200};

// How long a lost connection waits for its cause to show, before it is reported itself.
constexpr Seconds kTimeToFindTheCause{4};

// Leaves out the time for which this process was suspended, as by Ctrl-Z: those it watches probably were too.
class AwakeTimer {
 public:
  // Call this several times a second, since a longer gap is taken for a suspension.
  Seconds elapsed();

 private:
  std::chrono::steady_clock::time_point read_at_ = std::chrono::steady_clock::now();
  Seconds elapsed_{};
};

// What is known of a worker at one moment.
struct WorkerStatus {
  enum class Process : uint8_t {
    kRunning,
    kExited,
    kUnknown,  // It is not the observer's child, so its death shows only in its heartbeat.
  };

  std::string name;
  Process process = Process::kUnknown;
  bool has_joined = false;
  int64_t heartbeat = 0;                  // Any number that changes as long as the worker lives.
  std::optional<ExitReason> exit_reason;  // A worker gives it before it exits.
};

// For a worker whose heartbeat is older than the timeout.
ExitReason timed_out(const WorkerStatus& worker, Seconds timeout);

class Supervisor {
 public:
  Supervisor(int workers, Seconds timeout) : timeout_(timeout), heartbeats_(workers) {}

  // Takes the workers by rank, and the time since the start. Returns nothing while the job goes on.
  std::optional<ExitReason> check(std::span<const WorkerStatus> workers, Seconds now);

 private:
  struct Heartbeat {
    int64_t value = 0;
    Seconds changed_at{};
  };

  Seconds heartbeat_age(size_t rank, int64_t heartbeat, Seconds now);

  Seconds timeout_;
  std::vector<Heartbeat> heartbeats_;
  std::optional<Seconds> connection_lost_at_;
};

}  // namespace topgan::launch
