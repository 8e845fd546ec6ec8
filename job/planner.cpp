#include "job/planner.h"

#include <nlohmann/json.hpp>

#include <random>

#include "base/machine.h"
#include "io/files.h"
#include "io/json.h"
#include "job/backbone.h"
#include "job/folder/earlier_runs.h"
#include "job/folder/environment.h"
#include "job/folder/folder_name.h"
#include "job/folder/run_model.h"
#include "job/folder/saved_state.h"
#include "job/options/hyperparameters.h"
#include "job/options/memory_need.h"
#include "job/options/unapplied.h"
#include "job/summary.h"
#include "networks/checkpoint/model_file.h"
#include "training/schedule.h"

namespace topgan::job {
namespace {

constexpr std::chrono::seconds kDyingJobPatience{2};

}  // namespace

struct Planner::Decision : StartingPoint {
  std::optional<RunFolder> folder;  // If the job has one already.
  Messages warnings;                // They come last, where they are seen.

  // Keeps the notes so far.
  void start_from(StartingPoint point) {
    point.notes.insert(point.notes.begin(), notes.begin(), notes.end());
    static_cast<StartingPoint&>(*this) = std::move(point);
  }
};

Planner::Planner(TrainFlags command_line, TrainFlags typed, launch::Placement placement, std::string program,
                 Console& console)
    : command_line_(std::move(command_line)),
      typed_(std::move(typed)),
      placement_(std::move(placement)),
      program_(std::move(program)),
      console_(console),
      started_at_(wall_clock()),
      launch_id_(is_under_torchrun() ? placement_.rank_info->launch_id
                                     : fmt::format("{:.0f}-{:08x}", started_at_, std::random_device()())),
      data_(console.progress(), /*fills_cache=*/!typed_->dry_run) {
  if (const auto& path = typed_->continued_folder)
    named_folder_.emplace((weakly_canonical(std::filesystem::absolute(*path)) / "").parent_path());
}

std::optional<Plan> Planner::prepare(bool restarting) {
  const bool is_dry = typed_->dry_run;
  if (const auto url = pending_download(); url && is_dry && !typed_->download) {
    end_dry_run_without(*url);
    return std::nullopt;
  }
  const std::filesystem::path parent = outdir();
  const auto list = [&] { return named_folder_ ? std::vector<RunFolder>() : list_runs(parent); };
  const std::vector<RunFolder> folders = list();
  Decision decision = decide(folders, restarting);
  if (!decision.is_finished()) check_machine(decision);
  const MetricChoice scoring = decision.is_finished() ? MetricChoice() : choose_scoring(decision);
  // The file may be the run's own, which is about to be written anew.
  const Messages unread =
      restarting ? Messages() : describe_unread_config(command_line_, decision.plan.settings);
  if (!is_dry && !decision.is_finished()) {
    const FileLock turn = lock_outdir(parent);
    if (const auto now = list(); now != folders) decision = decide(now, restarting);
    occupy_folder(decision);
  }
  resumed_model_.reset();

  Plan& plan = decision.plan;
  console_.say(decision.notes);
  if (decision.is_finished()) {
    if (decision.folder) folder_ = std::make_shared<HeldFolder>(*decision.folder, launch_id_);
    console_.say(decision.warnings);
    console_.say(fmt::format("This job has already finished. A --kimg above {} takes it further.",
                             training::kimg_of(plan.context.images_seen)));
    return std::nullopt;
  }
  plan.metrics = scoring.names;
  console_.say(scoring.notes);
  console_.say(summarise(plan, *decision.set, placement_));
  if (!restarting) {
    console_.say(describe_idle_flags(typed_, plan.settings, plan.metrics, placement_.gpus > 0));
    console_.say(unread);
  }
  console_.say(decision.warnings);
  if (is_dry) {
    console_.say(io::json_text(plan.settings, 2) + "\nThis was a dry run; nothing was written.");
    return std::nullopt;
  }
  console_.say("Run folder:   " + plan.folder.string());

  plan.environment = describe_start(plan, placement_, decision.model_checksum, decision.has_data_changed);
  try {
    record_start(folder().value_or(folder_->last_seen()), plan.environment);
  } catch (const Error& error) {
    console_.say(warning("This start is not recorded. {}", error.what()));
  }
  plan.command = portable_command(plan.settings);
  if (placement_.rank_info) plan.starter = placement_.rank_info->starter;
  if (const auto hours = typed_->max_hours) plan.deadline = started_at_ + (3600 * *hours);
  return std::move(plan);
}

Planner::Decision Planner::decide(const std::vector<RunFolder>& folders, bool restarting) {
  Decision decision;
  const std::vector<RunFolder> own = own_folders(folders, restarting);
  locks_.clear();
  for (const RunFolder& folder : own) lock(folder);
  continue_furthest(decision, own);

  // A run that is continued hides those behind it.
  std::vector<RunFolder> others(folders.begin(), std::find(folders.begin(), folders.end(), decision.folder));
  std::erase_if(others, [&](const RunFolder& folder) { return std::ranges::count(own, folder) > 0; });
  if (!decision.folder) {
    if (!own.empty()) decision.folder = own.front();
    begin(decision);
    if (decision.plan.start != Start::kContinue)
      append(decision.notes, describe_unfinished(others, decision.plan.settings, *decision.set, program_));
  }
  if (typed_->auto_resume && !restarting)
    append(decision.warnings, check_readable(others, decision.set->name()));
  if (!decision.is_finished()) settle_backbone(decision.plan, may_download(), console_);
  std::erase_if(locks_, [&](const auto& held) { return decision.folder != RunFolder(held.first); });
  return decision;
}

std::vector<RunFolder> Planner::own_folders(const std::vector<RunFolder>& folders, bool restarting) {
  if (restarting && folder_) {
    const std::optional<RunFolder> found = folder();
    if (found) return {*found};
    throw UserError("The run folder {} has been deleted, so there is no snapshot to restart from.",
                    folder_->last_seen().path().string());
  }
  if (named_folder_) {
    settings_to_continue(*named_folder_, typed_);  // For its checks.
    return {*named_folder_};
  }
  const bool auto_resumes = typed_->auto_resume;
  if (!auto_resumes && !restarting) return {};
  std::vector<RunFolder> own = folders_of_job(folders, typed_, data_, [&] { return resumed_checksum(); });
  // torchrun has started this program again. Its earlier attempt may have died before it made a folder.
  std::erase_if(own,
                [&](const RunFolder& folder) { return !auto_resumes && folder.launch_id() != launch_id_; });
  return own;
}

// Leaves the decision without a folder if none has a snapshot to continue.
void Planner::continue_furthest(Decision& decision, const std::vector<RunFolder>& own) {
  std::optional<networks::Model> furthest;
  int64_t reached = 0;
  std::vector<RunFolder> without_snapshot;
  for (const RunFolder& folder : own) {
    const std::vector<SnapshotFile> files = folder.snapshots();
    if (furthest && !files.empty() && files.front().images_seen <= reached) continue;
    std::optional<networks::Model> snapshot = newest_sound_snapshot(folder, decision.notes);
    if (!snapshot) {
      without_snapshot.push_back(folder);
      continue;
    }
    const int64_t images_seen = read_saved_state(*snapshot).context.images_seen;
    if (furthest && images_seen <= reached) continue;
    furthest = std::move(snapshot);
    reached = images_seen;
    decision.folder = folder;
  }
  // An older run may have had its snapshots deleted on purpose, before the job was started again.
  for (const RunFolder& folder : without_snapshot) {
    if (!decision.folder || folder.number() > decision.folder->number())
      check_nothing_to_lose(folder, reached, decision.notes, program_);
  }
  if (furthest) continue_in_place(decision, *furthest);
}

void Planner::continue_in_place(Decision& decision, const networks::Model& snapshot) {
  const RunFolder folder = decision.folder.value();
  decision.start_from(carry_on(request(), snapshot, Start::kContinueInPlace));
  const Settings saved = read_saved_state(snapshot).settings;
  Settings& settings = decision.plan.settings;
  if (named_folder_) {
    settings.job = saved.job;  // So that the command that began the run still finds it.
    if (std::error_code absent;
        typed_.is_given(&RunConfig::outdir) && !equivalent(outdir(), typed_->outdir, absent))
      decision.warnings.push_back(
          warning("--outdir has no effect, since --continue names the run's folder."));
  } else if (!typed_->name && !folder_) {
    append(decision.warnings, describe_other_computation(typed_, saved));
  }
  append(decision.warnings, describe_unread_edits(folder.settings_path(), saved, settings));
  if (!decision.is_finished())
    append(decision.warnings, describe_repeated_part(folder, decision.plan.context.images_seen));
}

// For a job that has no snapshot of its own.
void Planner::begin(Decision& decision) {
  std::optional<Settings> named;
  if (named_folder_) {
    named = settings_to_continue(*named_folder_, typed_);
    const TrainFlags typed =
        std::exchange(typed_, named->given.with_roles({Role::kFiles, Role::kJob, Role::kLength, Role::kStart,
                                                       Role::kLogging, Role::kExecution}));
    typed_.override_with(typed);
  }
  if (!typed_->resume) {
    decision.start_from(start_afresh(request()));
  } else if (continues_resumed_model()) {
    decision.start_from(carry_on(request(), resumed_model(), Start::kContinue));
    const RunFolder source(std::filesystem::absolute(resumed_model().source).parent_path());
    if (const auto saved = source.read_saved_settings())
      append(decision.warnings,
             describe_unread_edits(source.settings_path(), *saved, decision.plan.settings));
  } else {
    decision.start_from(fine_tune(request(), resumed_model()));
  }
  if (named) decision.plan.settings.job = named->job;
  decision.notes.insert(decision.notes.begin(), resume_notes_.begin(), resume_notes_.end());
}

void Planner::check_machine(const Decision& decision) const {
  decision.plan.check_gpu_memory(placement_.processes);
  check_memory(decision.plan.hyperparameters(placement_.processes),
               {.processes = placement_.processes,
                .local_processes = placement_.rank_info ? 1 : placement_.processes,
                .on_gpu = placement_.gpus > 0,
                .host_bytes = usable_memory()});
}

MetricChoice Planner::choose_scoring(const Decision& decision) {
  const MetricCircumstances circumstances{.image = decision.set->image_spec(),
                                          .reals = decision.set->whole(/*mirrored=*/false).size(),
                                          .on_gpu = placement_.gpus > 0,
                                          .may_download = may_download()};
  const TrainFlags& given = decision.plan.settings.given;
  return choose_metrics(
      given->metrics, metric_sources(*given), circumstances,
      [&](const Message& message) { console_.say(message); }, console_.progress());
}

void Planner::occupy_folder(Decision& decision) {
  Plan& plan = decision.plan;
  plan.folder_description = folder_description(plan.settings, decision.set->name(), placement_.processes);
  const RunFolder folder =
      decision.folder ? *decision.folder : RunFolder::create(outdir(), plan.folder_description);
  if (!decision.folder) lock(folder);
  folder_ = std::make_shared<HeldFolder>(folder, launch_id_);
  folder.remove_unfinished_files();
  // The grid of other data is drawn again.
  if (const auto earlier = folder.read_settings();
      earlier && earlier->data_fingerprint != plan.settings.data_fingerprint) {
    std::error_code kept;
    remove(folder.path() / fmt::format("{}.png", kRealsStem), kept);
  }
  folder.write_settings(plan.settings);
  if (is_under_torchrun()) folder.write_launch_id(launch_id_);
  console_.copy_to(LogFile(log_in(folder_)));
  plan.folder = folder.path();
  plan.folder_handle = folder_->handle();
  plan.launch_id = launch_id_;
}

void Planner::lock(const RunFolder& folder) {
  if (locks_.try_emplace(folder.path(), folder.lock_path(), kDyingJobPatience)
          .first->second.is_held_by_another()) {
    throw UserError(
        "This job is already running in {}. Stop it first, or give this copy a --name of its own.",
        folder.path().string());
  }
}

std::string Planner::portable_command(const Settings& settings) const {
  TrainFlags flags = settings.job.with_roles({Role::kJob});
  flags.override_with(typed_);
  make_paths_absolute(flags);
  flags.erase({&RunConfig::outdir, &RunConfig::continued_folder});
  flags.set(&RunConfig::auto_resume, true);
  const std::string resume = flags->resume.value_or("");
  if (std::error_code absent;
      !resume.empty() && (std::filesystem::is_regular_file(resume, absent) || names_run_folder(resume)))
    flags.set(&RunConfig::resume, std::filesystem::absolute(resume).string());
  return command_text(program_, flags);
}

std::filesystem::path Planner::outdir() {
  if (folder_) return folder().value_or(folder_->last_seen()).path().parent_path();
  if (named_folder_) return named_folder_->path().parent_path();
  try {
    if (typed_.is_given(&RunConfig::outdir) || !typed_->resume || !continues_resumed_model()) {
      return typed_->outdir;
    }
  } catch (const Error&) {
    // The job may have snapshots of its own by now, and no longer need that model.
    if (!typed_->auto_resume) throw;
    return typed_->outdir;
  }
  return read_saved_state(resumed_model()).settings.given->outdir;
}

const networks::Model& Planner::resumed_model() {
  if (resumed_model_) return *resumed_model_;
  if (const auto url = pending_download()) console_.say("Downloading " + *url);
  resume_notes_.clear();
  resumed_model_.emplace(networks::open_model(snapshot_to_resume(typed_->resume.value(), resume_notes_),
                                              data_options_of(*typed_).cache_dir, console_.progress()));
  console_.say(resumed_model_->warnings);
  return *resumed_model_;
}

std::string Planner::resumed_checksum() {
  try {
    return pending_download() ? "" : model_checksum(resumed_model());
  } catch (const Error&) {
    return {};  // A job with snapshots of its own no longer needs that model.
  }
}

std::optional<std::string> Planner::pending_download() const {
  if (!typed_->resume) return {};
  return networks::pending_download(typed_->resume.value(), data_options_of(*typed_).cache_dir);
}

// The model decides the resolution and the networks, so only the data can be checked without it.
void Planner::end_dry_run_without(const std::string& url) {
  constexpr ImageSize kCheapSize{32};
  console_.say(
      fmt::format("The data is valid: {} pictures.\nThe model is not in the cache, and this dry run has not "
                  "fetched {}.\nAdd --download to fetch it and check the rest.",
                  data_.open(*typed_, {kCheapSize}).size(), url));
}

bool Planner::continues_resumed_model() {
  return typed_->resume_mode != ResumeMode::kFineTune && has_saved_state(resumed_model().metadata);
}

}  // namespace topgan::job
