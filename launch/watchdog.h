#pragma once

#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "launch/ending.h"
#include "launch/job.h"
#include "launch/meeting.h"
#include "launch/silence.h"

namespace topgan::launch {

// Under torchrun and srun no launcher of ours watches the workers, so they watch each other. In each, a
// thread leaves a pulse in the store and reads those of the others. The first to learn of a failure reports
// it, and all exit with its status.
class Watchdog {
 public:
  Watchdog(Meeting& meeting, const ClusterSeat& seat, const Membership& member, Report report);

  // Ends the whole job, for a reason that this process has met.
  [[noreturn]] void end_job(const Ending& ending);

 private:
  // What one visit to the store tells.
  struct News {
    std::optional<int> exit_status;  // Set once some process has ended the job.
    std::vector<int64_t> pulses;     // By rank; 0 before a process has joined.
  };

  void watch(const std::stop_token& stop);
  News exchange_news();
  std::optional<Ending> find_ending(const std::vector<int64_t>& pulses);
  std::optional<Ending> own_ending();
  std::string name_of(int rank);
  [[noreturn]] void announce(const Ending& ending);
  [[noreturn]] void leave(int status);
  [[noreturn]] void leave_without_store();

  // Gives up on a store whose machine is frozen or gone.
  template <class Call>
  auto ask_store(const Call& call);

  Meeting& meeting_;
  c10::intrusive_ptr<c10d::Store> store_;
  Membership member_;
  bool starter_serves_store_;
  Report report_;

  std::vector<std::string> keys_;  // The pulses by rank, then the exit status.
  std::vector<std::string> names_;
  std::vector<Silence> silences_;
  Silence unexplained_;

  std::mutex mutex_;
  std::optional<Ending> own_ending_;
  std::jthread thread_;
};

}  // namespace topgan::launch
