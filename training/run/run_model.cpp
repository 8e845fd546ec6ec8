#include "training/run/run_model.h"

#include "io/files.h"
#include "networks/weights/snapshot.h"
#include "training/report/history.h"

namespace topgan::training {

namespace fs = std::filesystem;

std::optional<networks::Model> newest_sound_snapshot(const RunFolder& folder,
                                                     std::vector<std::string>& notes) {
  // A mount that fails for a moment must not make the job start again from nothing.
  std::error_code unlisted;
  const fs::directory_iterator entries(folder.path(), unlisted);
  if (unlisted) throw io::ReadError(folder.path(), unlisted.message());
  for (const SnapshotFile& file : folder.snapshots()) {
    try {
      return networks::read_snapshot(file.path);
    } catch (const io::ReadError& error) {
      if (std::error_code ignored; fs::is_directory(file.path, ignored)) continue;
      throw UserError(error.what(),
                      " It may well be sound. Try again, or move it away to use an earlier one.");
    } catch (const networks::NewerSnapshot&) {
      throw;
    } catch (const UserError& error) {
      notes.push_back(concat("Skipping a damaged snapshot: ", error.what()));
    }
  }
  return std::nullopt;
}

bool names_run_folder(const std::string& source) {
  return is_run_folder(source) || !RunFolder(source).snapshots().empty();
}

std::string snapshot_to_resume(const std::string& source, std::vector<std::string>& notes) {
  if (!names_run_folder(source)) return source;
  if (const auto snapshot = newest_sound_snapshot(RunFolder(source), notes)) return snapshot->source;
  const fs::path newest = read_history(source).newest_snapshot;
  if (newest.extension() == ".pkl") return newest;
  throw UserError("The run folder ", source, " has no ", newest.empty() ? "" : "sound ",
                  "snapshot. Give the path of one, wherever it is kept.");
}

std::string snapshot_to_use(const std::string& source, std::vector<std::string>& notes) {
  if (!names_run_folder(source)) return source;
  if (const std::vector<BestSnapshot> marks = read_best_snapshots(source); !marks.empty()) {
    const fs::path best = fs::path(source) / marks.front().snapshot;
    if (std::error_code missing; exists(best, missing)) {
      notes.push_back(concat("Using ", best.string(), ", the run's best by ", marks.front().metric, "."));
      return best;
    }
  }
  std::string newest = snapshot_to_resume(source, notes);
  notes.push_back(concat("Using ", newest, ", the run's newest."));
  return newest;
}

}  // namespace topgan::training
