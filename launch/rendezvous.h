// The c10d store at which the processes of torchrun or srun find each other.
#pragma once

#include <torch/csrc/distributed/c10d/Store.hpp>

#include <cstdint>

#include "launch/placement.h"

namespace topgan::launch {

// torchrun keeps one store over all its restarts, and each machine counts those differently. So rank 0
// numbers the attempt, and tells it to each process that shows a new ticket. No key of an earlier attempt is
// used.
class Rendezvous {
 public:
  // Returns once this process knows the attempt. Throws c10::DistError if rank 0 can't be reached,
  // IoError for a port that can't be served, and UserError for an address that can't, or a torchrun that is
  // too old.
  Rendezvous(const RankInfo& rank_info, Seconds timeout);

  // Tells a process the attempt, if it has asked. Rank 0 calls this until the process has joined.
  void admit(int rank);

  // A new client for the keys of this attempt. Each thread needs its own, since a wait blocks it.
  c10::intrusive_ptr<c10d::Store> open_store() const;

  // How many attempts came before this one.
  int64_t attempt() const { return attempt_; }

 private:
  c10::intrusive_ptr<c10d::Store> store_;
  int64_t attempt_ = 0;
};

}  // namespace topgan::launch
