#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "base/random.h"

namespace topgan::data {

// The endless sequence of items that training reads: pass after pass over the set, each in an order that
// depends only on the seed and the pass. A sample's position is the images seen before its batch plus its
// global index, so neither the number of processes nor a restart changes it.
class DataOrder {
 public:
  DataOrder(int64_t size, uint64_t seed) : size_(size), key_(random_key(seed, "data order")) {}

  // Thread-safe.
  int64_t item_at(int64_t position) {
    const int64_t number = position / size_;
    const std::scoped_lock lock(mutex_);
    Pass& pass = passes_[number % passes_.size()];
    if (pass.number != number) pass = {number, random_permutation(size_, key_, number)};
    return pass.items[position % size_];
  }

 private:
  struct Pass {
    int64_t number = -1;
    std::vector<int64_t> items;
  };

  int64_t size_;
  uint64_t key_;
  std::mutex mutex_;
  std::array<Pass, 2> passes_;  // Threads that read ahead may be on either side of a pass's end.
};

}  // namespace topgan::data
