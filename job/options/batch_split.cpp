#include "job/options/batch_split.h"

#include <algorithm>
#include <vector>

#include "base/errors.h"

namespace topgan::job {
namespace {

// The nearest split of this batch, which the processes divide, that works.
std::string working_flags(int64_t batch, const BatchSplit& wish) {
  const int64_t share = batch / wish.processes;
  const int64_t group = largest_divisor(share, std::min(wish.mbstd_group, wish.batch_gpu));
  return fmt::format("--batch={} --batch-gpu={} --mbstd-group={}", batch,
                     largest_micro_batch(share, group, wish.batch_gpu), group);
}

std::string find_fault(const BatchSplit& split) {
  if (split.batch % split.processes != 0) {
    return fmt::format("A batch of {} cannot be divided among {} processes", split.batch, split.processes);
  }
  const int64_t share = split.batch / split.processes;
  if (share % split.batch_gpu != 0) {
    return fmt::format("--batch-gpu={} does not divide the {} images that each process gets of a batch of {}",
                       split.batch_gpu, share, split.batch);
  }
  if (split.batch_gpu % split.mbstd_group != 0) {
    return fmt::format("Groups of {} (--mbstd-group) do not divide a micro-batch of {}", split.mbstd_group,
                       split.batch_gpu);
  }
  return "";
}

}  // namespace

int64_t largest_divisor(int64_t number, int64_t limit) {
  int64_t divisor = std::max<int64_t>(std::min(number, limit), 1);
  while (number % divisor != 0) --divisor;
  return divisor;
}

int64_t largest_micro_batch(int64_t share, int64_t mbstd_group, int64_t limit) {
  if (share < mbstd_group || share % mbstd_group != 0) return std::max<int64_t>(share, 1);
  return mbstd_group * largest_divisor(share / mbstd_group, limit / mbstd_group);
}

void check_split(const BatchSplit& split) {
  const std::string fault = find_fault(split);
  if (fault.empty()) return;

  // Either the batch stays and the groups shrink, or the batch moves to a whole number of groups.
  const int64_t step = split.processes * split.mbstd_group;
  const int64_t below = split.batch % split.processes == 0 ? split.batch : split.batch / step * step;
  const int64_t above = (split.batch + step - 1) / step * step;
  std::vector<std::string> remedies;
  if (below > 0) remedies.push_back(working_flags(below, split));
  if (above != below) {
    BatchSplit wish = split;
    wish.batch_gpu = std::max(split.batch_gpu, split.mbstd_group);
    remedies.push_back(working_flags(above, wish));
  }
  throw UserError("{}. These work together:\n  {}", fault, join(remedies, "\n  "));
}

std::string less_memory_advice(const BatchSplit& split) {
  if (split.batch_gpu == 1) {
    return "The micro-batch size is already 1. Use smaller pictures, or a smaller network (--cbase, "
           "--cmax).";
  }
  const int64_t share = split.batch / split.processes;
  const int64_t group = largest_divisor(share, std::min(split.mbstd_group, split.batch_gpu / 2));
  const std::string micro_batch =
      fmt::format("--batch-gpu={}", largest_micro_batch(share, group, split.batch_gpu / 2));
  if (group == split.mbstd_group)
    return fmt::format("Add {} to compute the same training in smaller micro-batches.", micro_batch);
  return fmt::format("Add {} --mbstd-group={} to work in smaller micro-batches.", micro_batch, group);
}

std::string host_memory_advice(const BatchSplit& split, bool on_gpu) {
  if (!on_gpu) return less_memory_advice(split);
  return "Give the job more of the machine's own memory (under SLURM, --mem). Fewer --workers and a metric "
         "with "
         "fewer samples need less of it.";
}

}  // namespace topgan::job
