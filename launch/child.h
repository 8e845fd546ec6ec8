#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "launch/board.h"

namespace topgan::launch {

// This program, started again as a worker. It dies with this object, and with this process.
class Child {
 public:
  Child(const Board& board, int rank);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  void send(int signal) const;

  // Once it has ended, its status in the form of wait(2).
  std::optional<int> poll();

  int64_t cpu_nanoseconds() const;

 private:
  pid_t id_;
  std::optional<int> wait_status_;
};

}  // namespace topgan::launch
