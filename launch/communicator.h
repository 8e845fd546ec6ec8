#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

namespace topgan::launch {

// The processes of one job. All of them make the same calls in the same order.
// This class itself is the job of one process, which has nothing to exchange.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const { return 0; }
  virtual int size() const { return 1; }

  // Starts replacing a contiguous tensor by its sum over all processes, with the same bits in each.
  // Call the result before using the tensor. On a GPU that makes the current stream wait, not the host.
  [[nodiscard]] virtual std::function<void()> start_sum(const at::Tensor& /*tensor*/) {
    return [] {};
  }

  void sum(const at::Tensor& tensor) { start_sum(tensor)(); }
};

}  // namespace topgan::launch
