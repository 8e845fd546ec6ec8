#include "training/run/interruptions.h"

#include "base/machine.h"
#include "launch/signals.h"

namespace topgan::training {

Interruptions::Interruptions(launch::Communicator& communicator, BatchLoader& loader,
                             const Checkpoints& checkpoints, std::optional<double> deadline)
    : communicator_(communicator),
      loader_(loader),
      checkpoints_(checkpoints),
      deadline_(communicator.rank() == 0 ? deadline : std::nullopt),
      last_turn_at_(wall_clock()) {}

Turn Interruptions::next_turn() {
  Turn turn;
  std::string fault;
  try {
    turn.reals = loader_.next();
  } catch (const UserError& error) {
    fault = error.what();
  }

  enum Question : uint8_t { kSignal, kDataFault, kOutOfTime, kSave };
  const std::vector<int64_t> answers =
      communicator_.vote({launch::stop_signal(), fault.empty() ? 0 : 1, is_out_of_time() ? 1 : 0,
                          checkpoints_.is_rolling_due() ? 1 : 0});
  turn.is_save_due = answers[kSave] != 0;
  if (answers[kDataFault] != 0) {
    const std::vector<std::string> faults = communicator_.all_gather(fault);
    turn.stop = Stop{.data_fault = *std::ranges::find_if_not(faults, &std::string::empty)};
  } else if (answers[kSignal] != 0 || answers[kOutOfTime] != 0) {
    turn.stop = Stop{.signal = static_cast<int>(answers[kSignal])};
  }
  return turn;
}

bool Interruptions::wants_to_stop() { return launch::stop_signal() != 0 || is_out_of_time(); }

// Leaves time for one more turn like the last, and for the save. A shorter turn does not undo a yes.
bool Interruptions::is_out_of_time() {
  const double now = wall_clock();
  const double turn = now - std::exchange(last_turn_at_, now);
  if (!deadline_ || now + turn + checkpoints_.last_save_duration().count() < *deadline_) return false;
  deadline_ = std::min(*deadline_, now);
  return true;
}

}  // namespace topgan::training
