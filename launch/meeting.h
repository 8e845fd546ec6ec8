// The c10d store at which the processes of torchrun or srun meet.
#pragma once

#include <torch/csrc/distributed/c10d/Store.hpp>

#include <string>

#include "launch/cluster.h"
#include "launch/membership.h"

namespace topgan::launch {

// torchrun keeps one store over all its restarts, and each machine counts those differently. So rank 0
// numbers the attempt, and tells it to each process that shows a new ticket. No key of an earlier attempt is
// used.
class Meeting {
 public:
  // Returns once this process knows the attempt. Throws c10::DistError if rank 0 can't be reached, and
  // UserError for a port that is taken or a torchrun that is too old.
  Meeting(const ClusterSeat& seat, Seconds timeout);

  // Rank 0 calls this until it has heard from the process.
  void welcome(int rank);

  // A new client for the keys of this attempt. Each thread needs its own, since a wait blocks it.
  c10::intrusive_ptr<c10d::Store> open_store() const;

  // How many attempts came before this one.
  int64_t attempt() const { return attempt_; }

 private:
  c10::intrusive_ptr<c10d::Store> store_;
  int64_t attempt_ = 0;
};

}  // namespace topgan::launch
