#include "training/run/planner.h"

#include <nlohmann/json.hpp>

#include "base/machine.h"
#include "io/files.h"
#include "io/json.h"
#include "networks/weights/model_file.h"
#include "training/options/recipe_of.h"
#include "training/options/schedule.h"
#include "training/run/earlier_runs.h"
#include "training/run/saved_state.h"
#include "training/run/summary.h"

namespace topgan::training {
namespace {

constexpr std::chrono::seconds kDyingJobPatience{2};
constexpr std::chrono::seconds kOutdirPatience{60};

}  // namespace

struct Planner::Decision {
  Plan plan;
  std::optional<RunFolder> folder;  // If the job has one already.
  const TrainingSet* set = nullptr;
  std::vector<std::string> notes;

  bool is_finished() const {
    return plan.context.images_seen >= Schedule(plan.settings.flags()).total_images;
  }
};

Planner::Planner(Flags typed, launch::Placement placement, std::string program, Console& console)
    : typed_(std::move(typed)),
      placement_(std::move(placement)),
      program_(std::move(program)),
      console_(console),
      started_at_(wall_clock()),
      data_(console.progress()) {}

std::optional<Plan> Planner::prepare(bool restarting) {
  const bool is_dry = typed_.get<bool>("dry-run");
  if (const auto url = pending_download(); url && is_dry && !typed_.get<bool>("download")) {
    end_dry_run_without(*url);
    return std::nullopt;
  }
  const std::filesystem::path parent = outdir();
  const std::vector<RunFolder> folders = RunFolder::list(parent);
  Decision decision = decide(folders, restarting);
  const MetricChoice scoring = decision.is_finished() ? MetricChoice() : choose_scoring(decision);
  if (!is_dry && !decision.is_finished()) {
    // Two copies of a job that start together must not each make a folder.
    io::make_folders(parent);
    const FileLock turn(parent, kOutdirPatience);
    if (const auto now = RunFolder::list(parent); now != folders) decision = decide(now, restarting);
    occupy_folder(decision);
  }
  resumed_model_.reset();

  Plan& plan = decision.plan;
  for (const std::string& note : decision.notes) console_.say(note);
  if (decision.is_finished()) {
    folder_ = decision.folder;
    console_.say(concat("This job has already finished. A --kimg above ", kimg_of(plan.context.images_seen),
                        " takes it further."));
    return std::nullopt;
  }
  plan.metrics = scoring.names;
  for (const std::string& note : scoring.notes) console_.say(note);
  for (const std::string& line : summarise(plan, *decision.set, placement_)) console_.say(line);
  if (is_dry) {
    console_.say(io::json_text(plan.settings, 2) + "\nThis was a dry run; nothing was written.");
    return std::nullopt;
  }
  console_.say("Run folder:   " + plan.folder.string());

  Flags again = typed_;
  again.set("auto-resume", "true");
  if (parent != typed_.get<std::string>("outdir")) again.set("outdir", parent.string());
  plan.continue_command = command_text(program_, again);
  if (placement_.seat) plan.continue_command += concat("  # under ", placement_.seat->starter, ", as before");
  if (const auto hours = typed_.find<double>("max-hours")) plan.deadline = started_at_ + (3600 * *hours);
  return std::move(plan);
}

Planner::Decision Planner::decide(const std::vector<RunFolder>& folders, bool restarting) {
  Decision decision;
  const std::vector<RunFolder> own = own_folders(folders, restarting);
  locks_.clear();
  for (const RunFolder& folder : own) lock(folder);
  for (const RunFolder& folder : own) {
    if (const auto snapshot = newest_sound_snapshot(folder, decision.notes)) {
      decision.folder = folder;
      carry_on(decision, *snapshot, Start::kContinueInPlace);
      const std::vector<RunFolder> older(std::ranges::find(own, folder) + 1, own.end());
      std::ranges::copy(describe_further_along(older, decision.plan.context.images_seen),
                        std::back_inserter(decision.notes));
      return decision;
    }
  }

  if (!own.empty()) decision.folder = own.front();
  if (!typed_.is_given("resume")) {
    start_afresh(decision);
  } else if (continues_resumed_model()) {
    carry_on(decision, resumed_model(), Start::kContinue);
    return decision;
  } else {
    fine_tune(decision, resumed_model());
  }
  const Flags flags = decision.plan.settings.flags();
  decision.plan.context = first_context(flags);
  if (decision.is_finished()) {
    throw UserError("--nkimg starts the count at or past the run's end, --kimg=", flags.get<double>("kimg"),
                    ". Raise --kimg, which counts from 0.");
  }
  std::vector<RunFolder> others = folders;
  std::erase_if(others, [&](const RunFolder& folder) { return std::ranges::count(own, folder) > 0; });
  std::ranges::copy(describe_unfinished(others, decision.plan.settings, program_),
                    std::back_inserter(decision.notes));
  return decision;
}

std::vector<RunFolder> Planner::own_folders(const std::vector<RunFolder>& folders, bool restarting) {
  if (restarting && folder_) return {*folder_};
  const bool auto_resumes = typed_.get<bool>("auto-resume");
  if (!auto_resumes && !restarting) return {};
  std::vector<RunFolder> own = folders_of_job(folders, typed_, data_);
  // torchrun has started this program again. Its earlier attempt may have died before it made a folder.
  std::erase_if(own, [&](const RunFolder& folder) {
    return !auto_resumes && (launch_id().empty() || !exists(folder.launch_path()) ||
                             io::read_file(folder.launch_path()) != launch_id());
  });
  return own;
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
    throw UserError(model.source,
                    " lacks the networks G and D, so it can generate pictures but can't be trained. ",
                    "Resume a full snapshot.");
  }
  decision.plan.start = Start::kFineTune;
  decision.plan.model = typed_.get<std::string>("resume");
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
          .model = start == Start::kContinue ? typed_.get<std::string>("resume") : model.source,
          .context = saved.context};

  const networks::ImageSpec& image = model.architecture.image;
  const TrainingSet& set = data_.open(plan.settings.given, image.resolution, image.channels);
  const bool is_other_data = set.fingerprint() != saved.settings.data_fingerprint;
  if (is_other_data && start == Start::kContinue && !typed_.is_given("resume-mode")) {
    throw UserError(model.source,
                    " was trained on other data. Add --resume-mode=continue to carry its run on with ",
                    "this data, or --resume-mode=finetune to start a new run from its weights.");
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
  folder_ = decision.folder;
  if (!folder_) {
    folder_ = RunFolder::create(
        outdir(), folder_description(plan.settings, decision.set->name(), placement_.processes));
    lock(*folder_);
  }
  folder_->remove_unfinished_files();
  folder_->write_settings(plan.settings);
  if (!launch_id().empty()) io::write_file(folder_->launch_path(), launch_id());
  console_.copy_to(folder_->log_path());
  plan.folder = folder_->path();
}

void Planner::lock(const RunFolder& folder) {
  if (locks_.emplace_back(folder.lock_path(), kDyingJobPatience).is_held_by_another()) {
    throw UserError("This job is already running in ", folder.path().string(),
                    ". Stop it first, or give this copy another --outdir.");
  }
}

std::filesystem::path Planner::outdir() {
  if (folder_) return folder_->path().parent_path();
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
  return resumed_model_.emplace(networks::open_model(typed_.get<std::string>("resume"),
                                                     data_options_of(typed_).cache_dir, console_.progress()));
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
