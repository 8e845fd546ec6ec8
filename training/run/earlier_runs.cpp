#include "training/run/earlier_runs.h"

#include "io/files.h"
#include "networks/weights/snapshot.h"
#include "training/options/schedule.h"

namespace topgan::training {
namespace {

namespace fs = std::filesystem;

constexpr int kMostUnfinishedRunsNamed = 3;

bool is_same_place(const Flags& first, const Flags& second) {
  const auto one = first.find<std::string>("data");
  const auto other = second.find<std::string>("data");
  std::error_code missing;
  return one && other ? fs::equivalent(*one, *other, missing) : one == other;
}

// With the same flags, --auto-resume would find the new run, so the older one's snapshot is named instead.
Flags flags_to_continue(const Settings& other, const Settings& fresh, const SnapshotFile& newest) {
  Flags flags = with_roles(other.given, {Role::kLength, Role::kLogging, Role::kExecution, Role::kPlacement});
  flags.override_with(with_roles(fresh.given, {Role::kFiles}));
  if (other.job.given() == fresh.job.given()) {
    flags.set("resume", newest.path.string());
  } else {
    flags.override_with(other.job);
    flags.set("auto-resume", "true");
  }
  return flags;
}

}  // namespace

std::vector<RunFolder> folders_of_job(const std::vector<RunFolder>& folders, const Flags& typed,
                                      DataOpener& data) {
  const Flags job = job_of(typed);
  std::vector<RunFolder> matches;
  std::optional<RunFolder> on_changed_data;
  for (const RunFolder& folder : folders) {
    const std::optional<Settings> earlier = folder.read_settings();
    if (!earlier || earlier->job.given() != job.given()) continue;

    // The resumed model may be gone by now, but this run knows what data and resolution came with it.
    const bool resumes = typed.is_given("resume");
    const Flags flags = resumes ? continued_settings(typed, *earlier).given : typed;
    const auto resolution = resumes ? std::optional(earlier->architecture.image.resolution) : std::nullopt;
    if (data.open(flags, resolution).fingerprint() == earlier->data_fingerprint) {
      matches.push_back(folder);
    } else if (!on_changed_data && is_same_place(flags, earlier->given)) {
      on_changed_data = folder;
    }
  }
  if (!matches.empty() || !on_changed_data) return matches;
  if (typed.find<std::string>("resume-mode") == "continue") return {*on_changed_data};
  throw UserError(
      "The data has changed since ", on_changed_data->path().string(), " trained on it. Add ",
      "--resume-mode=continue to carry that run on with the new data, or leave out --auto-resume to ",
      "start another.");
}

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

std::vector<std::string> describe_further_along(const std::vector<RunFolder>& folders, int64_t images_seen) {
  std::vector<std::string> notes;
  for (const RunFolder& folder : folders) {
    const std::vector<SnapshotFile> snapshots = folder.snapshots();
    if (snapshots.empty() || snapshots.front().images_seen <= images_seen) continue;
    notes.push_back(concat("Warning: another run of this job is further along, at ",
                           kimg_of(snapshots.front().images_seen),
                           " kimg. To continue that one, use --resume=", snapshots.front().path.string()));
  }
  return notes;
}

std::vector<std::string> describe_unfinished(const std::vector<RunFolder>& folders, const Settings& fresh,
                                             const std::string& program) {
  std::vector<std::string> notes;
  for (const RunFolder& folder : folders) {
    const std::optional<Settings> other = folder.read_settings();
    if (!other || other->data_fingerprint != fresh.data_fingerprint) continue;
    const std::vector<SnapshotFile> snapshots = folder.snapshots();
    const int64_t total = Schedule(other->flags()).total_images;
    if (snapshots.empty() || snapshots.front().images_seen >= total) continue;

    const std::vector<std::string> changes = differences(other->job, fresh.job);
    notes.push_back(concat(folder.path().string(), " is an unfinished run on the same data, at ",
                           kimg_of(snapshots.front().images_seen), " of ", kimg_of(total), " kimg. ",
                           changes.empty() ? "It is the same job, which --auto-resume would have continued"
                                           : "This run differs from it in " + join(changes, "; "),
                           ". To continue that one:\n  ",
                           command_text(program, flags_to_continue(*other, fresh, snapshots.front()))));
    if (notes.size() == kMostUnfinishedRunsNamed) break;
  }
  return notes;
}

}  // namespace topgan::training
