#include "training/run/checkpoints.h"

#include <c10/util/ScopeExit.h>

#include "io/files.h"
#include "networks/weights/snapshot.h"
#include "training/report/best_snapshot.h"
#include "training/run/health.h"
#include "training/run/replicas.h"

namespace topgan::training {
namespace {

constexpr int kFailuresInARow = 3;

// Files past the run's position were skipped as damaged, and must not count as the newest ones.
std::map<int64_t, SnapshotKind> find_snapshots(const RunFolder& folder, int64_t images_seen) {
  std::map<int64_t, SnapshotKind> kinds;
  for (const SnapshotFile& file : folder.snapshots()) {
    if (file.images_seen > images_seen) continue;
    try {
      kinds[file.images_seen] =
          read_saved_state(networks::read_snapshot_metadata(file.path), file.path.string()).kind;
    } catch (const UserError&) {
      continue;  // What can't be read is left alone.
    }
  }
  return kinds;
}

networks::NamedTensors with_context(networks::NamedTensors tensors, const LoopContext& context) {
  tensors["loop_context.augment_p"] = networks::stored_form(context.augment_p);
  tensors["loop_context.ada_signs"] = networks::stored_form(context.ada_signs);
  tensors["loop_context.pl_mean"] = networks::stored_form(context.pl_mean);
  return tensors;
}

}  // namespace

Checkpoints::Checkpoints(const Plan& plan, networks::NamedTensors state, launch::Communicator& communicator,
                         Console& console)
    : plan_(plan),
      folder_(plan.folder),
      state_(std::move(state)),
      communicator_(communicator),
      console_(console),
      rolling_interval_(60 * plan.settings.given.get<double>("save-minutes")),
      newest_(plan.context.iteration > 0 ? plan.model : ""),
      saved_iteration_(plan.context.iteration) {
  if (communicator.rank() == 0) on_disk_ = find_snapshots(folder_, plan.context.images_seen);
}

bool Checkpoints::is_rolling_due() const {
  return communicator_.rank() == 0 && rolling_interval_.count() > 0 &&
         Clock::now() - last_attempt_ >= rolling_interval_;
}

void Checkpoints::save(const LoopContext& context, SnapshotKind kind) {
  try {
    write(context, kind);
    failures_ = 0;
  } catch (const io::WriteError& error) {
    if (++failures_ == kFailuresInARow)
      throw giving_up(concat("Three saves in a row have failed. ", error.what()));
    console_.warn(concat("The snapshot was not saved. ", error.what(),
                         " Training goes on, and tries again at the next save."));
  }
}

void Checkpoints::save_last(const LoopContext& context, SnapshotKind kind) {
  try {
    write(context, kind);
  } catch (const io::WriteError& error) {
    throw giving_up(concat("The final save has failed. ", error.what()));
  }
}

void Checkpoints::write(const LoopContext& context, SnapshotKind kind) {
  // Only process 0 knows whether the last write succeeded.
  const bool is_new = communicator_.rank() == 0 && context.iteration != saved_iteration_;
  if (communicator_.vote({is_new ? 1 : 0})[0] == 0) return;

  const auto start = Clock::now();
  const auto timer = c10::make_scope_exit([&] {
    last_attempt_ = Clock::now();
    last_duration_ = last_attempt_ - start;
  });
  networks::Model model{.architecture = plan_.settings.architecture};
  for (const auto& [name, tensor] : state_) model.tensors[name] = networks::stored_form(tensor);
  const networks::NamedTensors everything = with_context(model.tensors, context);
  compare_replicas(communicator_, everything);
  if (communicator_.rank() != 0) return;

  check_state(everything);
  check_gradients(context);
  model.metadata = to_metadata({plan_.settings, context, kind});
  const std::filesystem::path path = folder_.snapshot_path(context.images_seen);
  networks::write_snapshot(path, model);
  newest_ = path.string();
  saved_iteration_ = context.iteration;
  on_disk_[context.images_seen] = kind;
  prune();
}

void Checkpoints::prune() {
  if (communicator_.rank() != 0) return;
  prune(SnapshotKind::kRolling, kRollingSnapshots);
  if (const auto keep = plan_.settings.given.find<int64_t>("keep")) prune(SnapshotKind::kRegular, *keep);
}

void Checkpoints::prune(SnapshotKind kind, int64_t keep) {
  int64_t surplus =
      std::ranges::count_if(on_disk_, [&](const auto& entry) { return entry.second == kind; }) - keep;
  const std::vector<BestSnapshot> marks = read_best_snapshots(folder_.path());
  std::erase_if(on_disk_, [&](const auto& entry) {
    if (entry.second != kind || surplus-- <= 0) return false;
    const std::filesystem::path path = folder_.snapshot_path(entry.first);
    if (std::ranges::count(marks, path.filename().string(), &BestSnapshot::snapshot) > 0) return false;
    std::error_code error;  // The next save tries again.
    std::filesystem::remove(path, error);
    return !error;
  });
}

std::runtime_error Checkpoints::giving_up(const std::string& why) const {
  return std::runtime_error(concat(why, newest_.empty() ? "" : concat(" ", newest_, " is still whole."),
                                   " To continue:\n  ", plan_.continue_command));
}

}  // namespace topgan::training
