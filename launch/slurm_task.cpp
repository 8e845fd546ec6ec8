#include "launch/slurm_task.h"

#include <unistd.h>

#include <fstream>

#include "base/text.h"

namespace topgan::launch {
namespace {

// Empty for a process that is gone or hidden.
std::string proc_file(pid_t process, const char* name) {
  std::ostringstream text;
  text << std::ifstream(concat("/proc/", process, '/', name)).rdbuf();
  return std::move(text).str();
}

struct ProcessStatus {
  pid_t parent = 0;
  int terminal = 0;  // The controlling one.
};

// The line is "id (name) state parent group session terminal …", and the name may hold anything.
ProcessStatus status_of(pid_t process) {
  const std::string line = proc_file(process, "stat");
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  ProcessStatus status;
  std::string skipped;
  fields >> skipped >> status.parent >> skipped >> skipped >> status.terminal;
  return status;
}

}  // namespace

bool was_typed_in_task(pid_t task) {
  // setsid takes a command's own terminal away, and a container may hide the task.
  const bool has_terminal = status_of(getpid()).terminal != 0 || status_of(task).terminal != 0;
  // An interactive shell gives each command a process group of its own. A script does not.
  return has_terminal && getpgrp() != task;
}

bool is_batch_script(pid_t task) {
  // exec replaces the script's name, and a cluster may hide its parent, "slurmstepd: [4711.batch]".
  return proc_file(task, "cmdline").find("/slurm_script") != std::string::npos ||
         proc_file(status_of(task).parent, "cmdline").find(".batch]") != std::string::npos;
}

}  // namespace topgan::launch
