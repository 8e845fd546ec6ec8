// Work that a job's processes share. It is cut into the same batches whatever their number, and each process
// gets every batch's results in order, so all compute what one alone would.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

#include "base/errors.h"
#include "io/progress.h"
#include "launch/communicator.h"

namespace topgan::metrics {

struct Batch {
  int64_t first = 0;
  int64_t count = 0;

  int64_t end() const { return first + count; }
};

// Every process throws these two at the same point, so they can go on together.
class SharedError : public Error {
 public:
  using Error::Error;
};
struct Interrupted : std::exception {};

// All processes make the same calls in the same order. Everything travels on the host, where waiting for a
// slow process has no short time limit.
class ShardedWork {
 public:
  // `should_stop` is asked after each step.
  ShardedWork(launch::Communicator& communicator, at::Device device, io::Progress progress = {},
              std::function<bool()> should_stop = {});

  at::Device device() const { return device_; }
  bool is_rank_zero() const { return communicator_.rank() == 0; }

  // Runs the action here, and throws if it has failed in any process, or if any must stop.
  void attempt(const std::function<void()>& action);

  // One process makes a batch's results: tensors with a row for each item, or undefined ones. All take them,
  // in float64 on the host. A value that is not finite is a SharedError.
  using Results = std::vector<at::Tensor>;
  void map_batches(std::string_view task, int64_t count, int64_t batch_size,
                   const std::function<Results(Batch)>& make,
                   const std::function<void(Batch, const Results&)>& take);

  // The same for one number per item, which are returned.
  at::Tensor map_to_values(std::string_view task, int64_t count, int64_t batch_size,
                           const std::function<at::Tensor(Batch)>& make);

  // Rank 0's matrix on the host, or undefined if it has none.
  at::Tensor broadcast(const at::Tensor& matrix);

  bool is_same_on_all_ranks(const std::string& text);

 private:
  // From each process's results as bytes, all processes' results, by rank.
  std::vector<std::vector<std::string>> all_gather(std::vector<std::string> own);

  launch::Communicator& communicator_;
  at::Device device_;
  io::Progress progress_;
  std::function<bool()> should_stop_;
};

}  // namespace topgan::metrics
