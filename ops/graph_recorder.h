#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <memory>

namespace topgan::ops {

// Records a device's kernel launches, so that one call can repeat them all, on the same memory and with the
// same arguments. Recordings share their temporary memory, so only what was allocated before one outlasts it.
class GraphRecorder {
 public:
  virtual ~GraphRecorder() = default;

  // Runs `work` where it can be recorded, in order with the device's other work.
  virtual void run_aside(const std::function<void()>& work) = 0;

  // Within run_aside. The launches between these two do not run; the result of end() runs them.
  virtual void begin() = 0;
  virtual std::function<void()> end() = 0;
};

// Through CUDA graphs. Null for any other device.
std::unique_ptr<GraphRecorder> make_graph_recorder(c10::Device device);

}  // namespace topgan::ops
