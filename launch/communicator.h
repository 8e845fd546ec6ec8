#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace topgan::launch {

// Thrown by a communicator when another process has gone. Let it pass: the job then ends with the first
// failure's message.
class ConnectionLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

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

  // The calls below travel on the host, and never wait for the device.

  // For each question, the largest answer that any process gave. Cheap enough for every iteration:
  // `vote({stop_signal(), save_is_due})`.
  virtual std::vector<int64_t> vote(std::vector<int64_t> answers) { return answers; }

  // The bytes of every process, by rank. Their lengths may differ.
  virtual std::vector<std::string> all_gather(const std::string& bytes) { return {bytes}; }

  // The bytes of rank 0. What the others pass is ignored.
  virtual std::string broadcast(const std::string& bytes) { return bytes; }

  void barrier() { vote({0}); }
};

}  // namespace topgan::launch
