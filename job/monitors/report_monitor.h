#pragma once

#include <memory>

#include "job/folder/output_folder.h"
#include "job/report/resume_note.h"
#include "training/monitor.h"

namespace topgan::job {

// Writes resume.json at once, and report.html after each grid and save. Calls `restore_files` when the folder
// has moved, is new, or has been emptied.
std::unique_ptr<training::Monitor> make_report_monitor(ResumeNote note, OutputFolder& folder,
                                                       std::function<void()> restore_files, Console& console);

}  // namespace topgan::job
