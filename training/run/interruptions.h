#pragma once

#include <optional>
#include <string>

#include "launch/communicator.h"
#include "training/data/batch_loader.h"
#include "training/run/checkpoints.h"

namespace topgan::training {

// Why a run ends early. With neither a signal nor a fault, --max-hours have run out.
struct Stop {
  int signal = 0;
  std::string data_fault;
};

// What all processes do before their next iteration.
struct Turn {
  std::optional<Stop> stop;
  bool is_save_due = false;
  RealBatch reals;  // Unless they stop.
};

// Each process learns of signals, clocks and unreadable pictures by itself, and they must act on them
// together.
class Interruptions {
 public:
  // The deadline is in seconds since 1970, by process 0's clock.
  Interruptions(launch::Communicator& communicator, BatchLoader& loader, const Checkpoints& checkpoints,
                std::optional<double> deadline);

  // Fetches the next batch and votes. Every process gets the same decisions.
  Turn next_turn();

  // For long work between two turns, to ask after each of its steps. The answer is this process's alone.
  bool wants_to_stop();

 private:
  bool is_out_of_time();

  launch::Communicator& communicator_;
  BatchLoader& loader_;
  const Checkpoints& checkpoints_;
  std::optional<double> deadline_;
  double last_turn_at_;
};

}  // namespace topgan::training
