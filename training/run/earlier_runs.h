// What the run folders under --outdir have to do with a new command.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "networks/weights/model.h"
#include "training/run/data_opener.h"
#include "training/run/run_folder.h"

namespace topgan::training {

// Those of the folders that hold the typed command's job, in the same order. Throws UserError if the job's
// data has changed where it lies, unless --resume-mode=continue accepts that.
std::vector<RunFolder> folders_of_job(const std::vector<RunFolder>& folders, const Flags& typed,
                                      DataOpener& data);

// Adds a note for each damaged one that it passes over. Throws UserError for one that can't be read at all.
std::optional<networks::Model> newest_sound_snapshot(const RunFolder& folder,
                                                     std::vector<std::string>& notes);

// A warning for each of the folders that has a snapshot past `images_seen`.
std::vector<std::string> describe_further_along(const std::vector<RunFolder>& folders, int64_t images_seen);

// For a run that starts afresh: the newest few unfinished runs on its data, how each differs from it, and the
// command that continues each.
std::vector<std::string> describe_unfinished(const std::vector<RunFolder>& folders, const Settings& fresh,
                                             const std::string& program);

}  // namespace topgan::training
