// Distances between two sets of rows that stay on the host, since they may not fit on the device beside a
// training run.
#pragma once

#include <ATen/ops/cdist.h>

#include "metrics/sharded_work.h"

namespace topgan::metrics {

inline constexpr int64_t kRowsOnDevice = 4096;

// A batch of probes is compared with a whole set before the processes can stop.
inline int64_t probes_per_batch(const ShardedWork& work) {
  return work.device().is_cpu() ? 128 : kRowsOnDevice;
}

// `use` gets the distances [probes, columns] to each block of the set.
inline void for_distances(const at::Tensor& probes, const at::Tensor& set, at::Device device,
                          const std::function<void(Batch columns, const at::Tensor& distances)>& use) {
  const at::Tensor rows = probes.to(device);
  for (int64_t first = 0; first < set.size(0); first += kRowsOnDevice) {
    const at::Tensor block = set.slice(0, first, first + kRowsOnDevice);
    use({first, block.size(0)}, at::cdist(rows, block.to(device)));
  }
}

}  // namespace topgan::metrics
