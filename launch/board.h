// What a launcher and its workers tell each other. It lies in files that exist only in memory, so nothing is
// left behind by a kill, and no side can block the other.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launch/ending.h"
#include "launch/membership.h"

namespace topgan::launch {

// One worker's part of the board.
class Slot {
 public:
  // Written by the launcher before the worker starts.
  Membership member;

  // Written by the worker.
  std::atomic<int64_t> beats = 0;
  std::atomic<int> stop_signal = 0;
  void post(const Ending& ending);

  std::optional<Ending> ending() const;

 private:
  std::atomic<bool> has_ending_ = false;
  Ending::Kind kind_{};
  int status_ = 0;
  std::array<char, 8192> message_{};
};

class Board {
 public:
  // In the launcher.
  Board(const std::vector<Membership>& members, const std::string& payload);
  ~Board();
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;

  // A worker needs these files kept open, and this entry in its environment.
  std::array<int, 2> files() const { return {file_, store_file_}; }
  std::string invitation(int rank) const;

  // In a worker. Any other process finds no invitation.
  struct Invitation {
    int rank, size, file, store_file;
  };
  static std::optional<Invitation> take_invitation();
  explicit Board(const Invitation& invitation);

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
