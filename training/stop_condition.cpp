#include "training/stop_condition.h"

#include <algorithm>

#include "base/machine.h"
#include "launch/signals.h"

namespace topgan::training {

StopCondition::StopCondition(launch::Communicator& communicator, std::optional<double> deadline,
                             std::function<double()> save_seconds)
    : communicator_(communicator),
      deadline_(communicator.rank() == 0 ? deadline : std::nullopt),
      save_seconds_(std::move(save_seconds)) {}

StopCondition::Decision StopCondition::agree(const std::optional<DataFault>& fault, bool is_save_due) {
  enum Question : uint8_t { kSignal, kDataFault, kDataMistake, kOutOfTime, kSave };
  const std::vector<int64_t> answers = communicator_.all_reduce_max(
      {launch::stop_signal(), fault ? 1 : 0, fault && !fault->is_transient ? 1 : 0, is_out_of_time() ? 1 : 0,
       is_save_due ? 1 : 0});
  Decision decision{.is_save_due = answers[kSave] != 0};
  if (answers[kDataFault] != 0) {
    const std::vector<std::string> messages = communicator_.all_gather(fault ? fault->message : "");
    decision.stop = Stop{.data_fault = DataFault{*std::ranges::find_if_not(messages, &std::string::empty),
                                                 answers[kDataMistake] == 0}};
  } else if (answers[kSignal] != 0 || answers[kOutOfTime] != 0) {
    decision.stop = Stop{.signal = static_cast<int>(answers[kSignal])};
  }
  return decision;
}

bool StopCondition::should_stop() { return launch::stop_signal() != 0 || is_out_of_time(); }

// Leaves time for as much work as was done since the last question, and for the save. A yes is never undone.
bool StopCondition::is_out_of_time() {
  const double now = wall_clock();
  const double work = now - std::exchange(last_asked_at_, now).value_or(now);
  if (!deadline_ || now + work + save_seconds_() < *deadline_) return false;
  deadline_ = std::min(*deadline_, now);
  return true;
}

}  // namespace topgan::training
