#include "job/folder/run_model.h"

#include "io/files.h"
#include "job/report/history.h"
#include "networks/checkpoint/snapshot.h"

namespace topgan::job {

namespace fs = std::filesystem;

std::optional<networks::Model> newest_sound_snapshot(const RunFolder& folder, Messages& notes) {
  // A mount that fails for a moment must not make the job start again from nothing.
  std::error_code unlisted;
  const fs::directory_iterator entries(folder.path(), unlisted);
  if (unlisted) throw io::ReadError(folder.path(), unlisted);
  for (const SnapshotFile& file : folder.snapshots()) {
    try {
      return networks::read_snapshot(file.path);
    } catch (const io::ReadError& error) {
      if (std::error_code ignored; fs::is_directory(file.path, ignored)) continue;
      rethrow_as(error, "{} It may well be intact. Try again, or move it away to use an earlier one.",
                 error.what());
    } catch (const networks::NewerSnapshot&) {
      throw;
    } catch (const Error& error) {
      notes.push_back(note("Skipping a damaged snapshot: {}", error.what()));
    }
  }
  return std::nullopt;
}

bool names_run_folder(const std::string& source) {
  return is_run_folder(source) || !RunFolder(source).snapshots().empty();
}

std::string snapshot_to_resume(const std::string& source, Messages& notes) {
  if (!names_run_folder(source)) return source;
  if (const auto snapshot = newest_sound_snapshot(RunFolder(source), notes)) return snapshot->source;
  const fs::path newest = read_history(source).newest_snapshot;
  if (newest.extension() == ".pkl") return newest;
  throw UserError("The run folder {} has no {}snapshot. Give the path of one, wherever it is kept.", source,
                  newest.empty() ? "" : "intact ");
}

std::string snapshot_to_use(const std::string& source, Messages& notes) {
  if (!names_run_folder(source)) return source;
  if (const std::vector<BestSnapshot> marks = read_best_snapshots(source); !marks.empty()) {
    const fs::path best = fs::path(source) / marks.front().snapshot;
    if (std::error_code missing; exists(best, missing)) {
      notes.push_back(note("Using {}, the run's best by {}.", best.string(), marks.front().metric));
      return best;
    }
  }
  std::string newest = snapshot_to_resume(source, notes);
  notes.push_back(note("Using {}, the run's newest.", newest));
  return newest;
}

}  // namespace topgan::job
