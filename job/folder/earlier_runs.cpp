#include "job/folder/earlier_runs.h"

#include <map>

#include "base/invocation.h"
#include "base/printable.h"
#include "io/files.h"
#include "job/folder/folder_name.h"
#include "job/folder/plan.h"
#include "job/options/hyperparameters.h"
#include "job/options/private_paths.h"
#include "records/history.h"
#include "training/schedule.h"

namespace topgan::job {
namespace {

namespace fs = std::filesystem;

constexpr int kMostUnfinishedRunsNamed = 3;

// A path is spelt differently from another working folder.
std::string last_name(const fs::path& path) { return (path / "").parent_path().filename(); }

// Whether the run's data was at the typed path. If its path is gone, data of the same name counts too.
bool is_same_place(const Flags& typed, const Flags& run) {
  const auto now = typed[kFlag.data];
  const auto before = run[kFlag.data];
  if (!now || !before) return now == before;
  std::error_code missing;
  return fs::exists(*before, missing) ? fs::equivalent(*now, *before, missing)
                                      : last_name(*now) == last_name(*before);
}

// --auto-resume ignores a folder whose number the user has removed, unless the run has used that name.
bool is_set_aside(const RunFolder& folder) {
  return !folder.number() &&
         records::read_resume_note(folder.path()).folder_name != printable(folder.path().filename().string());
}

// Apart from which model they start from.
bool have_same_flags(const Flags& first, const Flags& second) {
  return first.is_given(kFlag.resume) == second.is_given(kFlag.resume) &&
         without(first, {kFlag.resume}).given() == without(second, {kFlag.resume}).given();
}

// By its hash. The name decides for a model that is gone, and for a run folder, whose newest snapshot
// changes.
bool has_same_start(const Settings& run, const Flags& typed,
                    const std::function<std::string()>& resumed_checksum) {
  const auto resume = typed[kFlag.resume];
  if (!resume) return true;
  const bool has_same_name = run.job[kFlag.resume] == resume || run.job[kFlag.resume] == kWithheldModel;
  std::error_code absent;
  if (run.start_checksum.empty() || (has_same_name && !fs::is_regular_file(*resume, absent)))
    return has_same_name;
  const std::string checksum = resumed_checksum();
  return checksum.empty() ? has_same_name : checksum == run.start_checksum;
}

std::string command_to_continue(const RunFolder& folder, const Settings& other, const Settings& fresh,
                                const std::string& program) {
  const Flags flags =
      merged(with_roles(other.given, {Role::kLength, Role::kLogging, Role::kExecution, Role::kPlacement}),
             without(with_roles(fresh.given, {Role::kFiles}), {kFlag.outdir}));
  return fmt::format("{} {}", command_text(program, flags), continue_flag(folder.path()));
}

// Whether the folder may hold a run of this trainer, but does not say which.
std::optional<std::string> why_unreadable(const RunFolder& folder) {
  std::error_code unlisted;
  const fs::directory_iterator entries(folder.path(), unlisted);
  if (unlisted) return unlisted.message();
  if (read_settings(folder)) return std::nullopt;
  const bool has_trained = exists(folder.lock_path(), unlisted) &&
                           records::read_history(folder.path()).statistics["Progress/kimg"].size() > 1;
  if (!has_trained && folder.snapshots().empty()) return std::nullopt;
  return fmt::format("neither its {} nor any snapshot can be read", records::kSettingsName);
}

}  // namespace

std::vector<RunFolder> list_runs(const fs::path& outdir) {
  std::error_code unlisted;
  std::vector<RunFolder> folders = RunFolder::list(outdir, unlisted);
  if (!unlisted) return folders;
  throw IoError("{} Earlier runs may be in it. Make it readable, or choose another --outdir.",
                io::ReadError(outdir, unlisted.message()).what());
}

std::vector<RunFolder> folders_of_job(const std::vector<RunFolder>& folders, const Flags& typed,
                                      DataOpener& data,
                                      const std::function<std::string()>& resumed_checksum) {
  const Flags job = job_of(typed);
  using Kind = records::DataMatch::Kind;
  const auto compare_data = [&](const Settings& earlier) {
    // The resumed model may be gone by now, but this run knows what data and resolution came with it.
    DataDefaults defaults = data_defaults_of(earlier);
    if (typed[kFlag.resume])
      return data.open_for(earlier, continued_settings(typed, earlier).given, defaults).match.kind;
    defaults.channels.reset();
    return data.open_for(earlier, typed, defaults).match.kind;
  };
  std::multimap<int64_t, RunFolder, std::greater<>> by_progress;
  for (const RunFolder& folder : folders) {
    const std::vector<records::SnapshotFile> snapshots = folder.snapshots();
    by_progress.emplace(snapshots.empty() ? 0 : snapshots.front().images_seen, folder);
  }
  std::vector<RunFolder> matches;
  std::optional<RunFolder> with_other_classes;
  std::optional<RunFolder> on_changed_data;
  for (const auto& [images_seen, folder] : by_progress) {
    const std::optional<Settings> recorded = read_settings(folder);
    if (!recorded || is_set_aside(folder)) continue;
    const bool is_data_there =
        (typed[kFlag.resume] && !typed[kFlag.data]) || is_same_place(typed, recorded->given);
    if (!is_data_there && !have_same_flags(recorded->job, job)) continue;

    // training_options.json may have been edited, so the snapshot decides. Only data that was accepted since
    // the last save is in the file alone.
    const Settings saved = read_saved_settings(folder).value_or(*recorded);
    if (!have_same_flags(saved.job, job) || !has_same_start(saved, typed, resumed_checksum)) continue;
    const Kind kind = compare_data(saved);
    if (kind == Kind::kSameData || (recorded->data_fingerprint != saved.data_fingerprint &&
                                    compare_data(*recorded) == Kind::kSameData)) {
      matches.push_back(folder);
    } else if (kind == Kind::kOtherClasses) {
      if (!with_other_classes) with_other_classes = folder;
    } else if (!on_changed_data && is_data_there) {
      on_changed_data = folder;
    }
  }
  // Continuing it is refused, with the ways to go on.
  if (matches.empty() && with_other_classes) return {*with_other_classes};
  if (!matches.empty() || !on_changed_data) return matches;
  if (accepts_other_data(typed)) return {*on_changed_data};
  throw UserError(
      "The data has changed since {} trained on it. Add --resume-mode=continue to continue that run with the "
      "new data, or leave out --auto-resume to start another.",
      on_changed_data->path().string());
}

Settings settings_to_continue(const RunFolder& folder, const Flags& typed) {
  const std::string name = folder.path().string();
  if (std::error_code unknown; !exists(folder.path(), unknown) && !unknown) {
    throw UserError(
        "There is no {} to continue. If the run has been moved, give its new path. To start afresh, leave "
        "out --continue and --auto-resume.",
        name);
  }
  if (!is_directory(folder.path()))
    throw UserError("--continue takes a run's folder. For a snapshot, use --resume.");
  std::optional<Settings> settings = read_saved_settings(folder);
  if (!settings) settings = read_settings(folder);
  if (!settings) {
    throw UserError("{} can't be continued: {}. --continue takes the folder that has the run's {}.", name,
                    why_unreadable(folder).value_or("it holds no run of topgan"), records::kSettingsName);
  }
  const Flags changed = merged(settings->flags(), with_roles(typed, {Role::kJob}));
  if (const auto changes = differences(settings->flags(), changed); !changes.empty()) {
    throw UserError(
        "--continue can't change what {} trains ({}). Use --resume={} instead, which continues it in a "
        "new folder.",
        name, join(changes, "; "), shell_word(name));
  }
  const std::string origin = settings->job[kFlag.resume].value_or("");
  if (const auto resume = typed[kFlag.resume];
      resume && origin != kWithheldModel && last_name(*resume) != last_name(origin)) {
    throw UserError(
        "{} did not begin from --resume={}. Leave out --resume to continue that run, or --continue to begin "
        "one from this model.",
        name, *resume);
  }
  // With --auto-resume the flags are the whole job, as in a printed command. Another may have its folder's
  // name by now.
  const Flags job = with_roles(settings->job, {Role::kJob});
  for (const auto& [flag, value] : job.given()) {
    if (!typed[kFlag.auto_resume] || typed.value(flag) == value) continue;
    throw UserError(
        "{} holds a different job, which has {}. If the run has been moved, give its new "
        "path. To continue this one, leave out --auto-resume.",
        name, flag_argument(flag, value));
  }
  return *std::move(settings);
}

void check_nothing_to_lose(const RunFolder& folder, int64_t images_seen, const Messages& notes,
                           const std::string& program) {
  const records::RunHistory history = records::read_history(folder.path());
  const std::vector<records::SnapshotFile> snapshots = folder.snapshots();
  const int64_t reached =
      std::max({training::images_of(history.kimg), snapshots.empty() ? 0 : snapshots.front().images_seen,
                history.grids.empty() ? 0 : training::images_of(history.grids.rbegin()->first)});
  if (images_seen > 0 && reached <= images_seen) return;
  if (const std::optional<Settings> settings = read_settings(folder)) {
    // Tick 0 is one iteration. A run that went on from another's snapshot begins with a whole tick.
    const Flags flags = settings->flags();
    const int64_t origin = training::images_of(flags[kFlag.start_kimg]);
    const int64_t start = std::max(origin, training::images_of(history.note.start_kimg));
    const int64_t first_tick = flags[kFlag.batch] + (start > origin ? schedule_of(flags).tick_images : 0);
    if (reached <= start + first_tick) return;
  } else if (history.statistics.empty() && snapshots.empty()) {
    return;
  }
  std::string damage;
  for (const Message& message : notes) damage += message.shown() + '\n';
  throw UserError(
      "{}This job has reached {} kimg in {}, but {}. Nothing has been changed.\n  To continue it, put a "
      "snapshot back there, or type: {} --resume=SNAPSHOT\n  To start afresh in a new folder, leave out "
      "--auto-resume and --continue.",
      damage, training::kimg_of(reached), folder.path().string(),
      snapshots.empty() ? "no snapshot is there" : "no snapshot there can be used", program);
}

Messages check_readable(const std::vector<RunFolder>& folders, const std::string& data_name) {
  Messages warnings;
  for (const RunFolder& folder : folders) {
    const std::optional<std::string> reason = why_unreadable(folder);
    if (!reason) continue;
    const std::string fault = io::ReadError(folder.path(), *reason).what();
    if (is_named_after(folder.path().filename(), data_name)) {
      throw IoError(
          "{} It may hold this job, so nothing has been started.\n  To continue it, make it readable "
          "again.\n  To go on without it, move it out of --outdir, or leave out --auto-resume.",
          fault);
    }
    warnings.push_back(warning("{} Its name shows that it holds another job.", fault));
  }
  return warnings;
}

Messages describe_repeated_part(const RunFolder& folder, int64_t images_seen) {
  const double logged = records::read_history(folder.path()).kimg;
  if (training::images_of(logged) <= images_seen) return {};
  return {
      warning("the logs reach {} kimg, but there is no usable snapshot from then, so that part is trained "
              "again. Its old lines move to {}. If you have a later snapshot, stop, and put it back.",
              logged, folder.rewound_path().filename().string())};
}

Messages describe_unfinished(const std::vector<RunFolder>& folders, const Settings& fresh,
                             const data::TrainingSet& set, const std::string& program) {
  Messages notes;
  for (const RunFolder& folder : folders) {
    const std::optional<Settings> other = read_settings(folder);
    if (!other) continue;
    const std::vector<records::SnapshotFile> snapshots = folder.snapshots();
    const int64_t total = schedule_of(other->flags()).total_images;
    if (snapshots.empty() || snapshots.front().images_seen >= total) continue;
    if (records::match_data(set.pictures(), other->data_fingerprint, other->class_names).kind !=
        records::DataMatch::Kind::kSameData)
      continue;

    const std::vector<std::string> changes = differences(other->job, fresh.job);
    notes.push_back(note(
        "{} is an unfinished run on the same data, at {} of {} kimg. {}. To continue that one:\n  {}",
        folder.path().string(), training::kimg_of(snapshots.front().images_seen), training::kimg_of(total),
        changes.empty() ? "It is the same job, which --auto-resume would have continued"
                        : "This run differs from it in " + join(changes, "; "),
        command_to_continue(folder, *other, fresh, program)));
    if (notes.size() == kMostUnfinishedRunsNamed) break;
  }
  return notes;
}

}  // namespace topgan::job
