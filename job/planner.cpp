#include "job/planner.h"

#include <nlohmann/json.hpp>

#include <random>
#include <set>

#include "base/machine.h"
#include "io/json.h"
#include "job/backbone.h"
#include "job/folder/environment.h"
#include "job/folder/folder_name.h"
#include "job/options/metric_choice.h"
#include "job/options/unapplied.h"
#include "job/summary.h"
#include "metrics/equivariance.h"
#include "records/history.h"
#include "records/run_model.h"

namespace topgan::job {
namespace {

// A job that has just been killed may take this long to release its lock.
constexpr std::chrono::seconds kLockTimeout{2};

bool may_download(const Flags& typed) { return !typed[kFlag.dry_run] || typed[kFlag.download]; }

// Checks the memory and the metrics' networks. Returns the metrics to use.
MetricChoice check_machine(const Request& request, const StartingPoint& start, Console& console) {
  const launch::Placement& placement = request.placement;
  start.plan.check_gpu_memory(placement.processes);
  training::check_host_memory(start.plan.hyperparameters(placement.processes),
                              {.processes = placement.processes,
                               .local_processes = placement.rank_info ? 1 : placement.processes,
                               .on_gpu = placement.gpus > 0,
                               .bytes = usable_memory()});
  const Flags flags = start.plan.settings.flags();
  const std::vector<metrics::Metric> named = metrics::parse_metrics(flags[kFlag.metrics].value_or(""));
  metrics::check_equivariance(named, start.plan.settings.architecture);
  metrics::check_classes(named, reals_of(*start.set, {}));
  return choose_metrics(
      flags[kFlag.metrics], metrics::sources_of(flags),
      {.image = start.set->image_spec(),
       .reals = start.set->whole(/*mirrored=*/false).size(),
       .on_gpu = placement.gpus > 0,
       .may_download = may_download(request.typed),
       .checks_memorisation =
           flags[kFlag.preset] == kLimitedDataPreset && start.set->size_without_mirrors() > 1},
      [&](const Message& message) { console.say(message); }, console.progress());
}

// Whether a stop cut short the scoring of a finished run. Only the last snapshot's is made up for: a run in
// slots shorter than its scoring would never train again.
bool lacks_final_scores(const StartingPoint& start) {
  const Plan& plan = start.plan;
  if (plan.start != Start::kContinueInPlace || plan.context.iteration <= 1) return false;
  const auto scores = records::read_history(start.folder.value().path()).scores;
  std::set<std::string> scored;
  for (const auto& [key, curve] : scores) {
    if (curve.contains(training::kimg_of(plan.context.images_seen))) scored.insert(key);
  }
  const auto names = plan.settings.flags()[kFlag.metrics];
  if (!names) return scored.empty();  // The default depends on the machine.
  return std::ranges::any_of(metrics::parse_metrics(*names), [&](const metrics::Metric& metric) {
    return !scored.contains(metric.keys()[0]);
  });
}

// The command that continues the job from any working folder.
std::string portable_command(const Request& request, const Settings& settings) {
  Flags flags = merged(with_roles(settings.job, {Role::kJob}), request.typed);
  make_paths_absolute(flags);
  flags.set_value(kFlag.auto_resume, true);
  const std::string resume = flags[kFlag.resume].value_or("");
  if (std::error_code absent; !resume.empty() && (std::filesystem::is_regular_file(resume, absent) ||
                                                  records::names_run_folder(resume)))
    flags.set_value(kFlag.resume, std::filesystem::absolute(resume).string());
  return command_text(request.program, without(flags, {kFlag.outdir, kFlag.continued_folder}));
}

}  // namespace

Planner::Planner(const Flags& command_line, const launch::Placement& placement, const std::string& program,
                 Console& console)
    : command_line_(command_line),
      request_{complete_flags(command_line), placement, program},
      console_(console),
      started_at_(wall_clock()),
      inputs_(console, /*fills_cache=*/!request_.typed[kFlag.dry_run], /*on_cpu=*/placement.gpus == 0) {
  request_.launch_id = is_under_torchrun()
                           ? placement.rank_info.value().launch_id
                           : fmt::format("{:.0f}-{:08x}", started_at_, std::random_device()());
}

std::optional<Plan> Planner::prepare(bool restarting) {
  const Flags& typed = request_.typed;
  if (const auto url = Inputs::pending_download(typed); url && !may_download(typed)) {
    // The model decides the resolution and the networks, so only the data can be checked without it.
    console_.say(
        note("The data is valid: {} pictures.\nThe model is not in the cache, and this dry run has not "
             "fetched {}.\nAdd --download to fetch it and check the rest.",
             inputs_.data.open(typed, {.size = 32}).size(), *url));
    return std::nullopt;
  }
  Request request = request_;
  request.is_restart = restarting;
  request.failed_attempt = folder();
  if (folder_ && !request.failed_attempt) {
    throw UserError("The run folder {} has been deleted, so there is no snapshot to restart from.",
                    folder_->last_seen().path().string());
  }

  StartingPoint start = find_and_lock(request);
  const auto has_work = [&] { return !start.is_finished() || lacks_final_scores(start); };
  const MetricChoice scoring = has_work() ? check_machine(request, start, console_) : MetricChoice();
  // The file may be the run's own, which is about to be written again.
  const Messages unread =
      restarting ? Messages() : describe_unread_config(command_line_, start.plan.settings);
  if (!typed[kFlag.dry_run] && has_work()) {
    const io::FileLock turn = io::lock_outdir(start.outdir);
    if (start.is_outdated()) start = find_and_lock(request);
    occupy_folder(start);
  }
  inputs_.release_model();

  Plan& plan = start.plan;
  console_.say(start.notes);
  if (!has_work()) {
    if (start.folder) folder_ = std::make_shared<HeldFolder>(*start.folder, request.launch_id);
    console_.say(start.advice);
    console_.say(note("This job has already finished. To train it further, give a --kimg above {}.",
                      training::kimg_of(plan.context.images_seen)));
    return std::nullopt;
  }
  if (start.is_finished())
    console_.say("The training has finished, but its last snapshot is not scored yet.");
  plan.metrics = scoring.names;
  console_.say(summarise(plan, *start.set, request.placement));
  if (typed[kFlag.dry_run] && typed[kFlag.json]) console_.say(io::json_text(plan.settings, 2));
  console_.say(typed[kFlag.dry_run] ? "This was a dry run; nothing was written."
                                    : "Run folder:   " + plan.folder);
  console_.say(advise(plan, *start.set, request.placement));
  console_.say(scoring.notes);
  if (!restarting)
    console_.say(describe_idle_flags(typed, plan.settings, plan.metrics, request.placement.gpus > 0));
  console_.say(unread);
  console_.say(start.advice);
  if (typed[kFlag.dry_run]) return std::nullopt;
  complete_plan(start);
  return std::move(plan);
}

// All of the job's folders are locked for a moment, to learn whether it is running in any of them.
StartingPoint Planner::find_and_lock(const Request& request) {
  StartingPoint start = find_start(request, inputs_);
  locks_.clear();
  for (const RunFolder& folder : start.folders_of_job) lock(folder);
  std::erase_if(locks_, [&](const auto& held) { return start.folder != RunFolder(held.first); });
  if (!start.is_finished() || lacks_final_scores(start))
    prepare_backbone(start.plan, may_download(request.typed), console_);
  return start;
}

void Planner::occupy_folder(StartingPoint& start) {
  Plan& plan = start.plan;
  plan.folder_description =
      folder_description(plan.settings, start.set->name(), request_.placement.processes);
  const RunFolder folder =
      start.folder ? *start.folder : RunFolder::create(start.outdir, plan.folder_description);
  if (!start.folder) lock(folder);
  folder_ = std::make_shared<HeldFolder>(folder, request_.launch_id);
  folder.remove_unfinished_files();
  // The grid of other data is drawn again.
  if (const auto earlier = read_settings(folder);
      earlier && earlier->data_fingerprint != plan.settings.data_fingerprint) {
    std::error_code kept;
    remove(folder.path() / fmt::format("{}.png", records::kRealsStem), kept);
  }
  write_settings(folder, plan.settings);
  if (is_under_torchrun()) folder.write_launch_id(request_.launch_id);
  console_.copy_to(LogFile(log_in(folder_)));
  plan.folder = folder.path();
  plan.folder_handle = folder_->handle();
}

void Planner::lock(const RunFolder& folder) {
  if (locks_.try_emplace(folder.path(), folder.lock_path(), kLockTimeout)
          .first->second.is_held_by_another()) {
    throw UserError(
        "This job is already running in {}. Stop it first, or give this copy a --name of its own.",
        folder.path().string());
  }
}

void Planner::complete_plan(StartingPoint& start) {
  Plan& plan = start.plan;
  plan.launch_id = request_.launch_id;
  plan.command = portable_command(request_, plan.settings);
  if (const auto& rank = request_.placement.rank_info) plan.starter = rank->starter;
  if (const auto hours = request_.typed[kFlag.max_hours]) plan.deadline = started_at_ + (3600 * *hours);
  plan.environment = describe_start(plan, request_.placement, start.model_checksum, start.has_data_changed);
  try {
    record_start(folder().value_or(folder_->last_seen()), plan.environment);
  } catch (const Error& error) {
    console_.say(warning("This start is not recorded. {}", error.what()));
  }
}

bool Planner::is_under_torchrun() const {
  const auto& rank = request_.placement.rank_info;
  return rank && !rank->launch_id.empty();
}

}  // namespace topgan::job
