// What a launcher and its workers tell each other. It lies in files that exist only in memory, so nothing is
// left behind by a kill, and no side can block the other.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <span>
#include <string>

#include "launch/exit_reason.h"
#include "launch/placement.h"

namespace topgan::launch {

class StatusPage {
 public:
  // One worker's part of the page.
  class Slot {
   public:
    // Written by the launcher before the worker starts.
    WorkerConfig config;

    // Written by the worker.
    std::atomic<int64_t> heartbeat = 0;
    std::atomic<int> stop_signal = 0;
    void post(const ExitReason& reason);

    std::optional<ExitReason> exit_reason() const;

   private:
    std::atomic<bool> has_exit_reason_ = false;
    ExitReason::Kind kind_{};
    int status_ = 0;
    std::array<char, 8192> text_{};
  };

  // How a worker finds the page, and its slot in it.
  struct Handle {
    int rank, size, file, store_file;
  };

  // In the launcher.
  StatusPage(const Placement& placement, Seconds timeout, const std::string& payload);
  ~StatusPage();
  StatusPage(const StatusPage&) = delete;
  StatusPage& operator=(const StatusPage&) = delete;

  // A worker needs these files kept open, and this entry in its environment.
  std::array<int, 2> files() const { return {file_, store_file_}; }
  std::string handle_variable(int rank) const;

  // In a worker. Any other process finds no handle.
  static std::optional<Handle> take_handle();
  explicit StatusPage(const Handle& handle);

  std::span<Slot> slots() const { return slots_; }
  std::string payload() const;

  // Of an empty file, for the store through which the workers find each other.
  std::string store_path() const;

 private:
  void map(size_t slot_count);

  int file_;
  int store_file_;
  std::span<char> memory_;  // The slots, then the payload.
  std::span<Slot> slots_;
};

}  // namespace topgan::launch
