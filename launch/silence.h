#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "launch/membership.h"

namespace topgan::launch {

// How long another process has shown no sign of life.
class Silence {
 public:
  // Call this several times a second, with a number that changes as long as the other process lives.
  Seconds observe(int64_t pulse) {
    const auto now = std::chrono::steady_clock::now();
    // A longer gap means that the observer was suspended too, as by Ctrl-Z.
    const Seconds gap = std::min<Seconds>(now - observed_at_, std::chrono::seconds(1));
    length_ = pulse == pulse_ ? length_ + gap : Seconds::zero();
    observed_at_ = now;
    pulse_ = pulse;
    return length_;
  }

 private:
  std::chrono::steady_clock::time_point observed_at_ = std::chrono::steady_clock::now();
  int64_t pulse_ = 0;
  Seconds length_{};
};

}  // namespace topgan::launch
