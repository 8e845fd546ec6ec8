#pragma once

#include <cstdint>

namespace topgan::data {

// The samples of a batch that one process takes.
struct Share {
  int64_t first, count;
};

// In whole groups, of which some processes may get one more than others.
inline Share share_of(int64_t batch, int64_t group, int64_t rank, int64_t processes) {
  const auto first_of = [&](int64_t process) { return batch / group * process / processes * group; };
  return {first_of(rank), first_of(rank + 1) - first_of(rank)};
}

}  // namespace topgan::data
