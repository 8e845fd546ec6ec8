#include "launch/launcher.h"

#include <sys/wait.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "base/text.h"
#include "launch/board.h"
#include "launch/child.h"
#include "launch/signals.h"
#include "launch/silence.h"

namespace topgan::launch {
namespace {

using Kind = Ending::Kind;

constexpr std::chrono::milliseconds kPollInterval{20};

std::vector<Membership> members_of(const Job& job) {
  const Placement& placement = job.placement;
  std::vector<Membership> members(placement.processes);
  for (int rank = 0; rank < placement.processes; ++rank) {
    members[rank] = {.rank = rank,
                     .size = placement.processes,
                     .device = placement.device(rank),
                     .threads = placement.threads,
                     .backend = placement.backend,
                     .timeout = job.timeout};
  }
  return members;
}

Ending ending_without_a_word(const Job& job, const std::string& who, int wait_status) {
  if (!WIFSIGNALED(wait_status)) {
    return failure(who, concat("exited unexpectedly with status ", WEXITSTATUS(wait_status), '.'));
  }
  const int signal = WTERMSIG(wait_status);
  std::string what = concat("was killed by ", signal_name(signal), '.');
  if (signal == SIGKILL) what += " The system does that when it runs out of memory.";
  if (signal == SIGKILL && job.memory_advice) what += " If that was why: " + job.memory_advice();
  return failure(who, what);
}

// One start of all the workers. None of them outlives this object.
class Crew {
 public:
  Crew(const Job& job, const std::string& payload)
      : job_(job), board_(members_of(job), payload), silences_(job.placement.processes) {
    for (int rank = 0; rank < job.placement.processes; ++rank) children_.emplace_back(board_, rank);
  }

  ~Crew() { send_to_all(SIGKILL); }

  Ending supervise(StopSignalCatcher& signals) {
    bool stop_passed_on = false;
    while (true) {
      std::this_thread::sleep_for(kPollInterval);
      const int signal = stop_signal();
      if (signals.count_interrupts() >= 2) {
        return {Kind::kDeliberate, stopped_status(SIGINT), "Ended at once by a second Ctrl-C."};
      }
      if (signal != 0 && !std::exchange(stop_passed_on, true)) {
        send_to_all(signal);
        if (signal == SIGINT) job_.report("Stopping. Another Ctrl-C ends the job at once, without saving.");
      }
      if (auto ending = ending_of_job()) return *std::move(ending);
    }
  }

  bool was_asked_to_stop() const {
    return stop_signal() != 0 ||
           std::ranges::any_of(board_.slots(), [](const Slot& slot) { return slot.stop_signal != 0; });
  }

 private:
  void send_to_all(int signal) const {
    for (const Child& child : children_) child.send(signal);
  }

  std::optional<Ending> ending_of_job() {
    std::optional<Ending> echo;
    std::vector<Ending> returned;
    for (size_t rank = 0; rank < children_.size(); ++rank) {
      std::optional<Ending> ending = ending_of_worker(rank);
      if (!ending) continue;
      if (ending->kind == Kind::kDeliberate) {
        returned.push_back(*ending);
      } else if (ending->kind == Kind::kConnectionLost) {
        echo = ending;
      } else {
        return ending;
      }
    }
    if (returned.size() == children_.size()) return returned[0];
    if (echo) unexplained_for_ += kPollInterval;
    return unexplained_for_ > kTimeToFindTheCause ? echo : std::nullopt;
  }

  std::optional<Ending> ending_of_worker(size_t rank) {
    const Slot& slot = board_.slots()[rank];
    // In this order, so that the last words of a worker that has exited are not missed.
    const std::optional<int> wait_status = children_[rank].poll();
    std::optional<Ending> posted = slot.ending();
    if (wait_status) return posted ? posted : ending_without_a_word(job_, slot.member.name(), *wait_status);
    if (posted && posted->kind != Kind::kDeliberate) return posted;

    // A worker that is still loading its libraries has no beat yet, but it uses the CPU.
    const int64_t beats = slot.beats;
    const Seconds silence = silences_[rank].observe(beats > 0 ? beats : -children_[rank].cpu_nanoseconds());
    if (silence <= slot.member.timeout) return std::nullopt;
    return posted ? posted : ending_by_silence(slot.member.name(), beats > 0, slot.member.timeout);
  }

  const Job& job_;
  Board board_;
  std::deque<Child> children_;
  std::vector<Silence> silences_;
  Seconds unexplained_for_{};
};

}  // namespace

int launch_workers(const Job& job) {
  // Until there is something to save, a signal may end this process in the usual way.
  std::optional<std::string> payload = job.prepare(false);
  StopSignalCatcher signals;
  for (int restarts = 0; payload; ++restarts) {
    Ending ending;
    bool stopping = false;
    {
      Crew crew(job, *payload);
      ending = crew.supervise(signals);
      stopping = crew.was_asked_to_stop();
    }
    if (!ending.message.empty()) job.report(ending.message);
    const bool failed = ending.kind == Kind::kFailure || ending.kind == Kind::kConnectionLost;
    if (!failed || stopping || restarts >= job.max_restarts) return ending.status;

    job.report(concat("Restarting the workers (restart ", restarts + 1, " of ", job.max_restarts, ")."));
    payload = job.prepare(true);
  }
  return 0;
}

}  // namespace topgan::launch
