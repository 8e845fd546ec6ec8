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
  // Its parent is "slurmstepd: [4711.batch]", and a step's is "slurmstepd: [4711.0]".
  const std::string parent = proc_file(status_of(task).parent, "cmdline");
  if (parent.starts_with("slurmstepd: [")) return parent.find(".batch]") != std::string::npos;
  // A cluster may hide that. The script then shows among its shell's arguments, until it calls exec.
  std::istringstream arguments(proc_file(task, "cmdline"));
  for (std::string argument; std::getline(arguments, argument, '\0');) {
    if (argument.ends_with("/slurm_script")) return task != getpid();
  }
  return false;
}

}  // namespace topgan::launch
