#include "training/run/earlier_runs.h"

#include "base/invocation.h"
#include "base/printable.h"
#include "io/files.h"
#include "training/options/schedule.h"
#include "training/report/history.h"
#include "training/run/summary.h"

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

// A run knows of a rename that it has followed, or been continued after. Any other that takes away its number
// takes it out of --auto-resume's reach.
bool is_set_aside(const RunFolder& folder) {
  return !folder.number() &&
         read_resume_note(folder.path()).folder_name != printable(folder.path().filename().string());
}

// A path is spelt differently from another working folder.
std::string last_part(const Flags& flags, const char* name) {
  return (fs::path(flags.find<std::string>(name).value_or("")) / "").parent_path().filename();
}

std::string continue_flag(const RunFolder& folder) {
  return "--continue=" + shell_word(absolute(folder.path()).string());
}

std::string command_to_continue(const RunFolder& folder, const Settings& other, const Settings& fresh,
                                const std::string& program) {
  Flags flags = with_roles(other.given, {Role::kLength, Role::kLogging, Role::kExecution, Role::kPlacement});
  flags.override_with(with_roles(fresh.given, {Role::kFiles}));
  flags.erase("outdir");
  return concat(command_text(program, flags), " ", continue_flag(folder));
}

// Whether the folder may hold a run of this trainer, but does not say which.
std::optional<std::string> why_unreadable(const RunFolder& folder) {
  std::error_code unlisted;
  const fs::directory_iterator entries(folder.path(), unlisted);
  if (unlisted) return unlisted.message();
  if (folder.read_settings()) return std::nullopt;
  const bool has_trained = exists(folder.lock_path(), unlisted) &&
                           read_history(folder.path()).statistics["Progress/kimg"].size() > 1;
  if (!has_trained && folder.snapshots().empty()) return std::nullopt;
  return concat("neither its ", kSettingsName, " nor any snapshot can be read");
}

}  // namespace

std::vector<RunFolder> list_runs(const fs::path& outdir) {
  std::error_code unlisted;
  std::vector<RunFolder> folders = RunFolder::list(outdir, unlisted);
  if (!unlisted) return folders;
  throw UserError(io::ReadError(outdir, unlisted.message()).what(),
                  " Earlier runs may be in it. Make it readable, or choose another --outdir.");
}

std::vector<RunFolder> folders_of_job(const std::vector<RunFolder>& folders, const Flags& typed,
                                      DataOpener& data) {
  const Flags job = job_of(typed);
  const auto has_same_data = [&](const Settings& earlier) {
    // The resumed model may be gone by now, but this run knows what data and resolution came with it.
    const bool resumes = typed.is_given("resume");
    const auto resolution = resumes ? std::optional(earlier.architecture.image.resolution) : std::nullopt;
    return data.open(resumes ? continued_settings(typed, earlier).given : typed, resolution).fingerprint() ==
           earlier.data_fingerprint;
  };
  std::vector<RunFolder> matches;
  std::optional<RunFolder> on_changed_data;
  for (const RunFolder& folder : folders) {
    const std::optional<Settings> recorded = folder.read_settings();
    if (!recorded || is_set_aside(folder)) continue;
    const bool is_data_there =
        (typed.is_given("resume") && !typed.is_given("data")) || is_same_place(typed, recorded->given);
    if (!is_data_there && recorded->job.given() != job.given()) continue;

    // training_options.json may have been edited, so the snapshot decides. Only data that was accepted since
    // the last save is in the file alone.
    const Settings saved = folder.read_saved_settings().value_or(*recorded);
    if (saved.job.given() != job.given()) continue;
    if (has_same_data(saved) || has_same_data(*recorded)) {
      matches.push_back(folder);
    } else if (!on_changed_data && is_data_there) {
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

Settings settings_to_continue(const RunFolder& folder, const Flags& typed) {
  const std::string name = folder.path().string();
  if (std::error_code unknown; !exists(folder.path(), unknown) && !unknown) {
    throw UserError("There is no ", name, " to continue. If the run has been moved, give its new path. ",
                    "To start afresh, leave out --continue and --auto-resume.");
  }
  if (!is_directory(folder.path()))
    throw UserError("--continue takes a run's folder. For a snapshot, use --resume.");
  std::optional<Settings> settings = folder.read_saved_settings();
  if (!settings) settings = folder.read_settings();
  if (!settings) {
    throw UserError(name,
                    " can't be continued: ", why_unreadable(folder).value_or("it holds no run of topgan"),
                    ". --continue takes the folder that has the run's ", kSettingsName, ".");
  }
  Flags changed = settings->flags();
  changed.override_with(with_roles(typed, {Role::kJob}));
  if (const auto changes = differences(settings->flags(), changed); !changes.empty()) {
    throw UserError("--continue can't change what ", name, " trains (", join(changes, "; "),
                    "). Use --resume=", shell_word(name),
                    " instead, which goes on from there in a new folder.");
  }
  if (typed.is_given("resume") && last_part(typed, "resume") != last_part(settings->job, "resume")) {
    throw UserError(name, " did not begin from --resume=", typed.get<std::string>("resume"),
                    ". Leave out --resume to continue that run, or --continue to begin one from this model.");
  }
  // With --auto-resume the flags are the whole job, as in a printed command. Another may have its folder's
  // name by now.
  const Flags job = with_roles(settings->job, {Role::kJob});
  for (const auto& [flag, value] : job.given()) {
    if (!typed.get<bool>("auto-resume") || typed.value(flag) == value) continue;
    throw UserError(
        name, " holds another job than this command's, one with ", flag_argument(flag, value),
        ". If the run has been moved, give its new path. To continue this one, leave out --auto-resume.");
  }
  return *std::move(settings);
}

void check_nothing_to_lose(const RunFolder& folder, const std::vector<std::string>& notes,
                           const std::string& program) {
  const RunHistory history = read_history(folder.path());
  const std::vector<SnapshotFile> snapshots = folder.snapshots();
  const int64_t reached =
      std::max({images_of(history.kimg), snapshots.empty() ? 0 : snapshots.front().images_seen,
                history.grids.empty() ? 0 : images_of(history.grids.rbegin()->first)});
  if (const std::optional<Settings> settings = folder.read_settings()) {
    // Tick 0 is one iteration. A run that went on from another's snapshot begins with a whole tick.
    const Flags flags = settings->flags();
    const int64_t origin = images_of(flags.get<double>("nkimg"));
    const int64_t start = std::max(origin, images_of(history.note.start_kimg));
    const int64_t first_tick =
        flags.get<int64_t>("batch") + (start > origin ? Schedule(flags).tick_images : 0);
    if (reached <= start + first_tick) return;
  } else if (history.statistics.empty() && snapshots.empty()) {
    return;
  }
  throw UserError(join(notes, "\n"), notes.empty() ? "" : "\n", "This job has reached ", kimg_of(reached),
                  " kimg in ", folder.path().string(), ", but ",
                  snapshots.empty() ? "no snapshot is there" : "no snapshot there can be used",
                  ". Nothing has been changed.\n",
                  "  To continue it, put a snapshot back there, or type: ", program, " --resume=SNAPSHOT\n",
                  "  To start afresh in a new folder, leave out --auto-resume and --continue.");
}

std::vector<std::string> check_readable(const std::vector<RunFolder>& folders, const std::string& data_name) {
  std::vector<std::string> warnings;
  for (const RunFolder& folder : folders) {
    const std::optional<std::string> reason = why_unreadable(folder);
    if (!reason) continue;
    const std::string fault = io::ReadError(folder.path(), *reason).what();
    if (is_named_after(folder.path().filename(), data_name)) {
      throw UserError(fault, " It may hold this job, so nothing has been started.\n",
                      "  To continue it, make it readable again.\n",
                      "  To go on without it, move it out of --outdir, or leave out --auto-resume.");
    }
    warnings.push_back(concat("Warning: ", fault, " Going by its name, it holds another job."));
  }
  return warnings;
}

std::optional<std::string> describe_repeated_part(const RunFolder& folder, int64_t images_seen) {
  const double logged = read_history(folder.path()).kimg;
  if (images_of(logged) <= images_seen) return std::nullopt;
  return concat("Warning: the logs reach ", logged,
                " kimg, but no later snapshot is there to use, so that part is trained again. ",
                "Its old lines move to ", folder.rewound_path().filename().string(),
                ". If you have a later snapshot, stop, and put it back.");
}

std::vector<std::string> describe_further_along(const std::vector<RunFolder>& folders, int64_t images_seen) {
  std::vector<std::string> notes;
  for (const RunFolder& folder : folders) {
    const std::vector<SnapshotFile> snapshots = folder.snapshots();
    if (snapshots.empty() || snapshots.front().images_seen <= images_seen) continue;
    notes.push_back(concat("Warning: another run of this job is further along, at ",
                           kimg_of(snapshots.front().images_seen), " kimg. To continue that one, add ",
                           continue_flag(folder)));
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
                           command_to_continue(folder, *other, fresh, program)));
    if (notes.size() == kMostUnfinishedRunsNamed) break;
  }
  return notes;
}

}  // namespace topgan::training
