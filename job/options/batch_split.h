// How a batch is cut: into a share per process, micro-batches of a share, and minibatch-statistic groups of a
// micro-batch.
#pragma once

#include <cstdint>
#include <string>

namespace topgan::job {

struct BatchSplit {
  int64_t batch;
  int64_t processes;
  int64_t batch_gpu;
  int64_t mbstd_group;
};

// The largest divisor of `number` up to `limit`.
int64_t largest_divisor(int64_t number, int64_t limit);

// The largest micro-batch up to `limit` that holds whole groups, or the smallest such micro-batch if all are
// larger. If the share holds no whole number of groups, there is none, and the result fails the check.
int64_t largest_micro_batch(int64_t share, int64_t mbstd_group, int64_t limit);

// Throws UserError, with flags that work together, unless each part divides the one above it.
void check_split(const BatchSplit& split);

// What to tell a user whose memory has run out.
std::string less_memory_advice(const BatchSplit& split);

// The same for the host's memory, where a run on GPUs keeps no micro-batch.
std::string host_memory_advice(const BatchSplit& split, bool on_gpu);

}  // namespace topgan::job
