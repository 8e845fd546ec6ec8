#pragma once

#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <chrono>

namespace topgan::training {

// Times work on a device. Only reading it waits for a GPU.
class Stopwatch {
 public:
  explicit Stopwatch(c10::Device device) : device_(device), start_(device), stop_(device) {}

  void start() { mark(start_); }
  void stop() { mark(stop_); }

  double milliseconds() const {
    if (!device_.is_cuda())
      return std::chrono::duration<double, std::milli>(stop_.host - start_.host).count();
    stop_.event.synchronize();
    return start_.event.elapsedTime(stop_.event);
  }

 private:
  // Recent releases of LibTorch have renamed the flag.
  template <class Flag = c10::EventFlag>
  static constexpr Flag timing_flag() {
    if constexpr (requires { Flag::TIMING; }) {
      return Flag::TIMING;
    } else {
      return Flag::BACKEND_DEFAULT;
    }
  }

  struct Mark {
    explicit Mark(c10::Device device) : event(device.type(), timing_flag()) {}
    c10::Event event;
    std::chrono::steady_clock::time_point host;
  };

  void mark(Mark& moment) const {
    moment.host = std::chrono::steady_clock::now();
    if (device_.is_cuda())
      moment.event.record(c10::impl::VirtualGuardImpl(device_.type()).getStream(device_));
  }

  c10::Device device_;
  Mark start_, stop_;
};

}  // namespace topgan::training
