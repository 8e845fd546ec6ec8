// Decides how a typed command starts, checks all that can be checked, and only then makes the run folder.
#pragma once

#include <map>
#include <optional>

#include "job/console/console.h"
#include "job/folder/file_lock.h"
#include "job/folder/held_folder.h"
#include "job/folder/plan.h"
#include "job/folder/run_folder.h"
#include "job/options/data_opener.h"
#include "job/options/metric_choice.h"
#include "job/starting_point.h"
#include "launch/placement.h"
#include "networks/checkpoint/model.h"

namespace topgan::job {

// It holds the run folder's lock, so it must live as long as the job.
class Planner {
 public:
  // `typed` are the command line's flags after complete_flags. `program` begins the commands that are
  // printed.
  Planner(TrainFlags command_line, TrainFlags typed, launch::Placement placement, std::string program,
          Console& console);

  // Nothing after a dry run, or for a job that has finished. `restarting` continues the job that has just
  // failed, with or without --auto-resume. Throws Error.
  std::optional<Plan> prepare(bool restarting);

  // In place of the cards that this process sees.
  void plan_for(const launch::GpuCapabilities& gpu) { placement_.gpu = gpu; }

  // The folder that prepare has taken, or in which it found the job finished.
  std::optional<RunFolder> folder() const { return folder_ ? folder_->find() : std::nullopt; }

 private:
  struct Decision;

  Decision decide(const std::vector<RunFolder>& folders, bool restarting);
  std::vector<RunFolder> own_folders(const std::vector<RunFolder>& folders, bool restarting);
  void continue_furthest(Decision& decision, const std::vector<RunFolder>& own);
  void continue_in_place(Decision& decision, const networks::Model& snapshot);
  void begin(Decision& decision);
  void check_machine(const Decision& decision) const;
  MetricChoice choose_scoring(const Decision& decision);
  void occupy_folder(Decision& decision);
  void lock(const RunFolder& folder);

  StartRequest request() { return {typed_, placement_, data_}; }
  bool may_download() const { return !typed_->dry_run || typed_->download; }
  bool is_under_torchrun() const { return placement_.rank_info && !placement_.rank_info->launch_id.empty(); }
  std::string portable_command(const Settings& settings) const;
  std::filesystem::path outdir();
  const networks::Model& resumed_model();
  std::string resumed_checksum();
  bool continues_resumed_model();
  std::optional<std::string> pending_download() const;
  void end_dry_run_without(const std::string& url);

  TrainFlags command_line_;
  TrainFlags typed_;
  launch::Placement placement_;
  std::string program_;
  Console& console_;
  double started_at_;
  std::string launch_id_;
  std::optional<RunFolder> named_folder_;  // By --continue.
  DataOpener data_;
  std::optional<networks::Model> resumed_model_;
  Messages resume_notes_;
  std::shared_ptr<HeldFolder> folder_;
  std::map<std::filesystem::path, FileLock> locks_;
};

}  // namespace topgan::job
