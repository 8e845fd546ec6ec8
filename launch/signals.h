// SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2 and SIGXCPU ask a job to stop. They end no process by themselves.
#pragma once

#include <atomic>
#include <csignal>
#include <string>
#include <utility>
#include <vector>

namespace topgan::launch {

// The first such signal that this worker or its launcher received, or 0. Workers learn of it at different
// moments, so they all-reduce it before they act on it.
int stop_signal();

// The exit status of a job that a signal stopped.
constexpr int stopped_status(int signal) { return 128 + signal; }

sigset_t stop_signal_set();

// Such as "SIGTERM"; for a rare one, "signal 31".
std::string signal_name(int signal);

// Records the stop signals while it exists, those that were blocked until now too.
class StopSignalCatcher {
 public:
  // The first signal is also stored in `copy`, which may lie in memory that another process reads.
  explicit StopSignalCatcher(std::atomic<int>* copy = nullptr);
  ~StopSignalCatcher();
  StopSignalCatcher(const StopSignalCatcher&) = delete;
  StopSignalCatcher& operator=(const StopSignalCatcher&) = delete;

  // How often Ctrl-C has been pressed. All that arrives between two calls counts once, because tools such as
  // timeout(1) send their signal to the process and then to its group.
  int count_interrupts();

 private:
  std::vector<std::pair<int, struct sigaction>> earlier_actions_;
  sigset_t earlier_mask_{};
  int interrupts_ = 0;
};

}  // namespace topgan::launch
