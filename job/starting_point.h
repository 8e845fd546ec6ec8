// Which run a command means, and what it starts from.
#pragma once

#include "job/console/console.h"
#include "job/folder/plan.h"
#include "job/folder/saved_state.h"
#include "job/options/data_opener.h"

namespace topgan::job {

struct Request {
  Flags typed;  // After complete_flags.
  launch::Placement placement;
  std::string program;  // It begins the commands that are printed.
  std::string launch_id;
  bool is_restart = false;  // The job has just failed, and continues even without --auto-resume.
  std::optional<RunFolder> failed_attempt;  // Its folder, if this process knows it.
};

// The data and the model that flags name. Each is opened when it is first needed, and then kept.
class Inputs {
 public:
  Inputs(Console& console, bool fills_cache, bool on_cpu)
      : data(console.progress(), fills_cache, on_cpu), console_(console) {}

  // That of --resume. Throws Error.
  const networks::Model& model(const Flags& flags);
  void release_model() { model_.reset(); }

  // The URL that model() would download, if any.
  static std::optional<std::string> pending_download(const Flags& flags);

  DataOpener data;

 private:
  Console& console_;
  std::optional<networks::Model> model_;
};

struct StartingPoint {
  Plan plan;  // Without its folder.
  std::filesystem::path outdir;
  std::optional<RunFolder> folder;         // If the job has one already.
  std::vector<RunFolder> folders_of_job;   // That one, and the others that hold the same job.
  const data::TrainingSet* set = nullptr;  // Valid until the inputs open another.
  std::string model_checksum;
  bool has_data_changed = false;  // Or its pixels, since the continued run was trained on it.
  Messages notes, advice;
  std::function<bool()> is_outdated;  // Whether a run folder or a snapshot of the job has come or gone since.

  bool is_finished() const;
};

// It changes nothing under --outdir, and takes no lock. Throws Error.
StartingPoint find_start(const Request& request, Inputs& inputs);

// The three ways to start, of which find_start takes one. They throw UserError for flags that don't suit one
// another, the data or the model.
StartingPoint start_afresh(const Request& request, DataOpener& data);
StartingPoint fine_tune(const Request& request, DataOpener& data, const networks::Model& model);
StartingPoint continue_from(const Request& request, DataOpener& data, const networks::Model& model,
                            Start start);

}  // namespace topgan::job
