#pragma once

#include <c10/core/Device.h>

#include <chrono>
#include <string>

#include "launch/placement.h"

namespace topgan::launch {

using Seconds = std::chrono::duration<double>;

inline std::chrono::milliseconds milliseconds(Seconds time) {
  return std::chrono::ceil<std::chrono::milliseconds>(time);
}

// All that a process must know to join its job.
struct Membership {
  int rank = 0;
  int size = 1;
  c10::Device device = c10::kCPU;
  int threads = 1;
  Backend backend = Backend::kNone;
  bool one_machine = true;
  Seconds timeout{};

  // For messages: "process 1 (cuda:1)", and with several machines "process 9 (cuda:1 on node2)".
  std::string name() const;
};

}  // namespace topgan::launch
