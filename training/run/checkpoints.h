#pragma once

#include <chrono>
#include <map>

#include "launch/communicator.h"
#include "training/run/console.h"
#include "training/run/output_folder.h"
#include "training/run/plan.h"
#include "training/run/saved_state.h"

namespace topgan::training {

// Writes a run's snapshots and prunes the old ones. All processes save together, and process 0 writes.
class Checkpoints {
 public:
  // Two, since a cloud drive may not have uploaded the last.
  static constexpr int64_t kRollingSnapshots = 2;

  // `state` holds the trainer's live tensors. Only process 0 has a folder.
  Checkpoints(const Plan& plan, OutputFolder* folder, networks::NamedTensors state,
              launch::Communicator& communicator, Console& console);

  // Whether --save-minutes have passed by process 0's clock, or a tick has left the folder without a
  // snapshot.
  bool is_rolling_due() const;

  // Call this after each tick. The folder may be a new one, or its snapshots may have been taken away.
  void check_folder();

  // A write that fails is reported, and throws only as the third in a row. A state that has diverged, or on
  // which the processes disagree, throws and is not written. The same state is never written twice.
  void save(const LoopContext& context, SnapshotKind kind);

  // The run's last save, which has no later one to make up for it: any failure throws.
  void save_last(const LoopContext& context, SnapshotKind kind);

  // Removes the snapshots that are no longer to be kept, which the best one always is. Each save does so.
  void prune();

  std::chrono::duration<double> last_save_duration() const { return last_duration_; }

  // The snapshot that the run would now continue from; empty if it has none.
  std::string newest();

 private:
  using Clock = std::chrono::steady_clock;

  void write(const LoopContext& context, SnapshotKind kind);
  void prune(SnapshotKind kind, int64_t keep);
  std::runtime_error giving_up(const std::string& why);
  void forget_missing();
  bool has_saved(const LoopContext& context);

  const Plan& plan_;
  OutputFolder* folder_;
  networks::NamedTensors state_;
  launch::Communicator& communicator_;
  Console& console_;
  std::chrono::duration<double> rolling_interval_;

  std::map<int64_t, SnapshotKind> on_disk_;  // By images seen.
  bool lacks_snapshot_ = false;
  int64_t saved_iteration_;
  int failures_ = 0;
  Clock::time_point last_attempt_ = Clock::now();
  std::chrono::duration<double> last_duration_{0};
};

}  // namespace topgan::training
