#include "training/run/planner.h"

#include <nlohmann/json.hpp>

#include <random>

#include "base/machine.h"
#include "io/files.h"
#include "io/json.h"
#include "networks/weights/model_file.h"
#include "training/options/memory_need.h"
#include "training/options/recipe_of.h"
#include "training/options/schedule.h"
#include "training/options/unapplied.h"
#include "training/run/earlier_runs.h"
#include "training/run/environment.h"
#include "training/run/run_model.h"
#include "training/run/saved_state.h"
#include "training/run/summary.h"

namespace topgan::training {
namespace {

constexpr std::chrono::seconds kDyingJobPatience{2};

void append(std::vector<std::string>& lines, const std::vector<std::string>& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

}  // namespace

struct Planner::Decision {
  Plan plan;
  std::optional<RunFolder> folder;  // If the job has one already.
  const TrainingSet* set = nullptr;
  std::string model_checksum;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;  // They come last, where they are seen.

  bool is_finished() const {
    return plan.context.images_seen >= Schedule(plan.settings.flags()).total_images;
  }
};

Planner::Planner(Flags command_line, Flags typed, launch::Placement placement, std::string program,
                 Console& console)
    : command_line_(std::move(command_line)),
      typed_(std::move(typed)),
      placement_(std::move(placement)),
      program_(std::move(program)),
      console_(console),
      started_at_(wall_clock()),
      launch_id_(is_under_torchrun() ? placement_.seat->launch_id
                                     : formatted("%.0f-%08x", started_at_, std::random_device()())),
      data_(console.progress()) {
  if (const auto path = typed_.find<std::string>("continue"))
    named_folder_.emplace((weakly_canonical(std::filesystem::absolute(*path)) / "").parent_path());
}

std::optional<Plan> Planner::prepare(bool restarting) {
  const bool is_dry = typed_.get<bool>("dry-run");
  if (const auto url = pending_download(); url && is_dry && !typed_.get<bool>("download")) {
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
  const std::vector<std::string> unread =
      restarting ? std::vector<std::string>() : describe_unread_config(command_line_, decision.plan.settings);
  if (!is_dry && !decision.is_finished()) {
    const FileLock turn = lock_outdir(parent);
    if (const auto now = list(); now != folders) decision = decide(now, restarting);
    occupy_folder(decision);
  }
  resumed_model_.reset();

  Plan& plan = decision.plan;
  const auto say = [&](const std::vector<std::string>& lines) {
    for (const std::string& line : lines) console_.say(line);
  };
  say(decision.notes);
  if (decision.is_finished()) {
    if (decision.folder) folder_ = std::make_shared<HeldFolder>(*decision.folder, launch_id_);
    say(decision.warnings);
    console_.say(concat("This job has already finished. A --kimg above ", kimg_of(plan.context.images_seen),
                        " takes it further."));
    return std::nullopt;
  }
  plan.metrics = scoring.names;
  say(scoring.notes);
  say(summarise(plan, *decision.set, placement_));
  if (!restarting) {
    say(describe_idle_flags(typed_, plan.settings, plan.metrics, placement_.gpus > 0));
    say(unread);
  }
  say(decision.warnings);
  if (is_dry) {
    console_.say(io::json_text(plan.settings, 2) + "\nThis was a dry run; nothing was written.");
    return std::nullopt;
  }
  console_.say("Run folder:   " + plan.folder.string());

  plan.environment = describe_start(plan, placement_, decision.model_checksum);
  try {
    record_start(folder().value_or(folder_->last_seen()), plan.environment);
  } catch (const UserError& error) {
    console_.warn(concat("This start is not recorded. ", error.what()));
  }
  plan.command = portable_command(plan.settings);
  if (placement_.seat) plan.starter = placement_.seat->starter;
  if (const auto hours = typed_.find<double>("max-hours")) plan.deadline = started_at_ + (3600 * *hours);
  return std::move(plan);
}

Planner::Decision Planner::decide(const std::vector<RunFolder>& folders, bool restarting) {
  Decision decision;
  const std::vector<RunFolder> own = own_folders(folders, restarting);
  locks_.clear();
  for (const RunFolder& folder : own) lock(folder);
  for (auto folder = own.begin(); folder != own.end() && !decision.folder; ++folder) {
    if (const auto snapshot = newest_sound_snapshot(*folder, decision.notes)) {
      continue_in_place(decision, *folder, *snapshot);
      append(decision.notes,
             describe_further_along({folder + 1, own.end()}, decision.plan.context.images_seen));
    } else {
      check_nothing_to_lose(*folder, decision.notes, program_);
    }
  }

  // A run that is continued hides those behind it.
  std::vector<RunFolder> others(folders.begin(), std::find(folders.begin(), folders.end(), decision.folder));
  std::erase_if(others, [&](const RunFolder& folder) { return std::ranges::count(own, folder) > 0; });
  if (!decision.folder) {
    if (!own.empty()) decision.folder = own.front();
    begin(decision);
    if (decision.plan.start != Start::kContinue)
      append(decision.notes, describe_unfinished(others, decision.plan.settings, program_));
  }
  if (typed_.get<bool>("auto-resume") && !restarting)
    append(decision.warnings, check_readable(others, decision.set->name()));
  std::erase_if(locks_, [&](const auto& held) { return decision.folder != RunFolder(held.first); });
  return decision;
}

std::vector<RunFolder> Planner::own_folders(const std::vector<RunFolder>& folders, bool restarting) {
  if (restarting && folder_) {
    const std::optional<RunFolder> found = folder();
    if (found) return {*found};
    throw UserError("The run folder ", folder_->last_seen().path().string(),
                    " has been deleted, so there is no snapshot to restart from.");
  }
  if (named_folder_) {
    settings_to_continue(*named_folder_, typed_);  // For its checks.
    return {*named_folder_};
  }
  const bool auto_resumes = typed_.get<bool>("auto-resume");
  if (!auto_resumes && !restarting) return {};
  std::vector<RunFolder> own = folders_of_job(folders, typed_, data_);
  // torchrun has started this program again. Its earlier attempt may have died before it made a folder.
  std::erase_if(own,
                [&](const RunFolder& folder) { return !auto_resumes && folder.launch_id() != launch_id_; });
  return own;
}

void Planner::continue_in_place(Decision& decision, const RunFolder& folder,
                                const networks::Model& snapshot) {
  decision.folder = folder;
  carry_on(decision, snapshot, Start::kContinueInPlace);
  const Settings saved = read_saved_state(snapshot.metadata, snapshot.source).settings;
  Settings& settings = decision.plan.settings;
  if (named_folder_) {
    settings.job = saved.job;  // So that the command that began the run still finds it.
    if (std::error_code absent;
        typed_.is_given("outdir") && !equivalent(outdir(), typed_.get<std::string>("outdir"), absent))
      decision.warnings.emplace_back(
          "Warning: --outdir has no effect, since --continue names the run's folder.");
  } else if (!typed_.is_given("name") && !folder_) {
    append(decision.warnings, describe_other_computation(typed_, saved));
  }
  append(decision.warnings, describe_unread_edits(folder.settings_path(), saved, settings));
  if (const auto note = describe_repeated_part(folder, decision.plan.context.images_seen);
      note && !decision.is_finished())
    decision.warnings.push_back(*note);
}

// For a job that has no snapshot of its own.
void Planner::begin(Decision& decision) {
  std::optional<Settings> named;
  if (named_folder_) {
    named = settings_to_continue(*named_folder_, typed_);
    const Flags typed =
        std::exchange(typed_, with_roles(named->given, {Role::kFiles, Role::kJob, Role::kLength, Role::kStart,
                                                        Role::kLogging, Role::kExecution}));
    typed_.override_with(typed);
  }
  if (!typed_.is_given("resume")) {
    start_afresh(decision);
  } else if (continues_resumed_model()) {
    carry_on(decision, resumed_model(), Start::kContinue);
    const RunFolder source(std::filesystem::absolute(resumed_model().source).parent_path());
    if (const auto saved = source.read_saved_settings())
      append(decision.warnings,
             describe_unread_edits(source.settings_path(), *saved, decision.plan.settings));
  } else {
    fine_tune(decision, resumed_model());
  }
  if (named) decision.plan.settings.job = named->job;
  decision.notes.insert(decision.notes.begin(), resume_notes_.begin(), resume_notes_.end());
  if (decision.plan.start == Start::kContinue) return;

  const Flags flags = decision.plan.settings.flags();
  decision.plan.context = first_context(flags);
  if (decision.is_finished()) {
    throw UserError("--nkimg starts the count at or past the run's end, --kimg=", flags.get<double>("kimg"),
                    ". Raise --kimg, which counts from 0.");
  }
}

void Planner::start_afresh(Decision& decision) {
  decision.plan.settings = new_settings(typed_, std::nullopt);
  settle_on(decision, data_.open(decision.plan.settings.given));
  decision.notes.emplace_back(typed_.get<bool>("auto-resume")
                                  ? "Starting afresh: this job has no snapshot to continue yet."
                                  : "Starting afresh.");
}

void Planner::fine_tune(Decision& decision, const networks::Model& model) {
  if (!model.has_network("G") || !model.has_network("D")) {
    throw UserError(model.source, " lacks the network ", model.has_network("G") ? "D" : "G",
                    ", so it can generate pictures but can't be trained. ", "Resume a full snapshot.");
  }
  decision.plan.start = Start::kFineTune;
  decision.plan.model = model.source;
  decision.model_checksum = model_checksum(model);
  decision.plan.settings = new_settings(typed_, model.architecture);
  settle_on(decision, data_.open(decision.plan.settings.given, model.architecture.image.resolution));
  decision.notes.push_back(
      concat("Fine-tuning ", model.source, ": its weights, with new counters and optimisers."));
  if (const auto run = networks::describe_python_run(model)) decision.notes.push_back(*run);
}

void Planner::carry_on(Decision& decision, const networks::Model& model, Start start) {
  const SavedState saved = read_saved_state(model.metadata, model.source);
  Plan& plan = decision.plan;
  plan = {.settings = continued_settings(typed_, saved.settings),
          .start = start,
          .model = model.source,
          .context = saved.context};
  decision.model_checksum = model_checksum(model);

  const networks::ImageSpec& image = model.architecture.image;
  const TrainingSet& set = data_.open(plan.settings.given, image.resolution, image.channels);
  const bool is_other_data = set.fingerprint() != saved.settings.data_fingerprint;
  if (is_other_data && start == Start::kContinue && !typed_.is_given("resume-mode")) {
    throw UserError(model.source,
                    " was trained on other data. Add --resume-mode=continue to carry its run on with ",
                    "this data, or --resume-mode=finetune to start a new run from its weights.");
  }
  if (is_other_data && named_folder_ && typed_.find<std::string>("resume-mode") != "continue") {
    throw UserError("The data has changed since ", model.source,
                    " was trained on it. Put it back as it was, or add ",
                    "--resume-mode=continue to carry the run on with the new data.");
  }
  if (set.image_spec() != image) {
    throw UserError(model.source,
                    " was trained with another resolution or number of classes, so its run can't ",
                    "be continued. --resume-mode=finetune starts a new run from the weights that fit.");
  }
  try {
    settle_on(decision, set);
  } catch (const UserError& error) {
    if (start != Start::kContinueInPlace) throw;
    throw UserError(error.what(),
                    "\nA flag that changes the training, as --batch does, makes another job for ",
                    "--auto-resume. To continue this one with such a flag, use --resume=", model.source, ".");
  }

  const auto lasting = [](const Settings& settings) {
    return with_roles(settings.flags(),
                      {Role::kFiles, Role::kJob, Role::kLength, Role::kLogging, Role::kExecution});
  };
  amend_context(plan.context, lasting(saved.settings), lasting(plan.settings));
  decision.notes.push_back(
      concat("Continuing from ", model.source, ", at ", kimg_of(saved.context.images_seen), " kimg."));
  if (is_other_data) decision.notes.emplace_back("  Changed: the data");
  for (const std::string& change : differences(lasting(saved.settings), lasting(plan.settings))) {
    decision.notes.push_back("  Changed " + change);
  }
}

void Planner::settle_on(Decision& decision, const TrainingSet& set) const {
  Settings& settings = decision.plan.settings;
  decision.set = &set;
  settings.data_fingerprint = set.fingerprint();
  settle(settings,
         {.image = set.image_spec(), .processes = placement_.processes, .on_gpu = placement_.gpus > 0});
  recipe_of(settings, placement_.processes);  // For its checks.
}

void Planner::check_machine(const Decision& decision) const {
  check_memory(recipe_of(decision.plan.settings, placement_.processes),
               {.processes = placement_.processes,
                .local_processes = placement_.seat ? 1 : placement_.processes,
                .on_gpu = placement_.gpus > 0,
                .host_bytes = usable_memory()});
}

MetricChoice Planner::choose_scoring(const Decision& decision) {
  const MetricCircumstances circumstances{
      .image = decision.set->image_spec(),
      .reals = decision.set->whole(/*mirrored=*/false).size(),
      .on_gpu = placement_.gpus > 0,
      .may_download = !typed_.get<bool>("dry-run") || typed_.get<bool>("download")};
  return choose_metrics(
      decision.plan.settings.given, circumstances, [&](const std::string& line) { console_.say(line); },
      console_.progress());
}

void Planner::occupy_folder(Decision& decision) {
  Plan& plan = decision.plan;
  plan.folder_description = folder_description(plan.settings, decision.set->name(), placement_.processes);
  const RunFolder folder =
      decision.folder ? *decision.folder : RunFolder::create(outdir(), plan.folder_description);
  if (!decision.folder) lock(folder);
  folder_ = std::make_shared<HeldFolder>(folder, launch_id_);
  folder.remove_unfinished_files();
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
    throw UserError("This job is already running in ", folder.path().string(),
                    ". Stop it first, or give this copy a --name of its own.");
  }
}

std::string Planner::portable_command(const Settings& settings) const {
  Flags flags = with_roles(settings.job, {Role::kJob});
  flags.override_with(typed_);
  make_paths_absolute(flags);
  for (const char* name : {"outdir", "continue"}) flags.erase(name);
  flags.set("auto-resume", "true");
  const std::string resume = flags.find<std::string>("resume").value_or("");
  if (std::error_code absent;
      !resume.empty() && (std::filesystem::is_regular_file(resume, absent) || names_run_folder(resume)))
    flags.set("resume", std::filesystem::absolute(resume).string());
  return command_text(program_, flags);
}

std::filesystem::path Planner::outdir() {
  if (folder_) return folder().value_or(folder_->last_seen()).path().parent_path();
  if (named_folder_) return named_folder_->path().parent_path();
  try {
    if (typed_.is_given("outdir") || !typed_.is_given("resume") || !continues_resumed_model()) {
      return typed_.get<std::string>("outdir");
    }
  } catch (const UserError&) {
    // The job may have snapshots of its own by now, and no longer need that model.
    if (!typed_.get<bool>("auto-resume")) throw;
    return typed_.get<std::string>("outdir");
  }
  const networks::Model& model = resumed_model();
  return read_saved_state(model.metadata, model.source).settings.given.get<std::string>("outdir");
}

const networks::Model& Planner::resumed_model() {
  if (resumed_model_) return *resumed_model_;
  if (const auto url = pending_download()) console_.say("Downloading " + *url);
  resume_notes_.clear();
  resumed_model_.emplace(
      networks::open_model(snapshot_to_resume(typed_.get<std::string>("resume"), resume_notes_),
                           data_options_of(typed_).cache_dir, console_.progress()));
  for (const std::string& warning : resumed_model_->warnings) console_.say(warning);
  return *resumed_model_;
}

std::optional<std::string> Planner::pending_download() const {
  if (!typed_.is_given("resume")) return {};
  return networks::pending_download(typed_.get<std::string>("resume"), data_options_of(typed_).cache_dir);
}

// The model decides the resolution and the networks, so only the data can be checked without it.
void Planner::end_dry_run_without(const std::string& url) {
  constexpr int64_t kCheapResolution = 32;
  console_.say(concat("The data is sound: ", data_.open(typed_, kCheapResolution).size(),
                      " pictures.\nThe model is not in the cache, and this dry run has not fetched ", url,
                      ".\nAdd --download to fetch it and check the rest."));
}

bool Planner::continues_resumed_model() {
  return typed_.find<std::string>("resume-mode") != "finetune" && has_saved_state(resumed_model().metadata);
}

}  // namespace topgan::training
