// Work that a job's processes share. It is cut into the same batches whatever their number, and each process
// gets every batch's results in order, so all compute what one alone would.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

#include "base/user_error.h"
#include "io/progress.h"
#include "launch/communicator.h"

namespace topgan::metrics {

struct Batch {
  int64_t first = 0;
  int64_t count = 0;

  int64_t end() const { return first + count; }
};

// Every process throws these two at the same point, so they can go on together.
class Failure : public UserError {
 public:
  using UserError::UserError;
};
struct Interrupted : std::exception {};

// All processes make the same calls in the same order. Everything travels on the host, where waiting for a
// slow process has no short time limit.
class Team {
 public:
  // `gives_way` is asked after each step.
  Team(launch::Communicator& communicator, at::Device device, io::Progress progress = {},
       std::function<bool()> gives_way = {});

  at::Device device() const { return device_; }
  bool leads() const { return communicator_.rank() == 0; }

  // Runs the action here, and throws if it has failed in any process, or if any must give way.
  void attempt(const std::function<void()>& action);

  // One process makes a batch's results: tensors with a row for each item, or undefined ones. All take them,
  // in float64 on the host. A value that is not finite is a Failure.
  using Results = std::vector<at::Tensor>;
  void share(std::string_view task, int64_t count, int64_t batch_size,
             const std::function<Results(Batch)>& make,
             const std::function<void(Batch, const Results&)>& take);

  // The same for one number per item, which are returned.
  at::Tensor collect(std::string_view task, int64_t count, int64_t batch_size,
                     const std::function<at::Tensor(Batch)>& make);

  // The leader's matrix on the host, or undefined if it has none.
  at::Tensor broadcast(const at::Tensor& matrix);

  bool agrees_on(const std::string& text);

 private:
  // From each process's results as bytes, all processes' results, by rank.
  std::vector<std::vector<std::string>> exchange(std::vector<std::string> own);

  launch::Communicator& communicator_;
  at::Device device_;
  io::Progress progress_;
  std::function<bool()> gives_way_;
};

}  // namespace topgan::metrics
