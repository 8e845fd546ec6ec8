// SIGINT, SIGTERM, SIGHUP and SIGUSR1 ask a job to stop. They end no process by themselves.
#pragma once

namespace topgan::launch {

// The first such signal that this worker or its launcher received, or 0. Workers learn of it at different
// moments, so they vote before they act on it.
int stop_signal();

// The exit status of a job that a signal stopped.
constexpr int stopped_status(int signal) { return 128 + signal; }

}  // namespace topgan::launch
