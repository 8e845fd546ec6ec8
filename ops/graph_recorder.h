#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <memory>

namespace topgan::ops {

// Records a GPU's kernel launches in CUDA graphs, so that one call can repeat them all, on the same memory
// and with the same arguments. Recordings share their temporary memory, so only what was allocated before one
// outlasts it.
class GraphRecorder {
 public:
  explicit GraphRecorder(c10::Device device);
  ~GraphRecorder();

  // Runs `work` where it can be recorded, in order with the device's other work.
  void run_aside(const std::function<void()>& work);

  // Within run_aside. The launches between these two do not run; the result of end() runs them.
  void begin();
  std::function<void()> end();

 private:
  struct Cuda;
  std::unique_ptr<Cuda> cuda_;
};

}  // namespace topgan::ops
