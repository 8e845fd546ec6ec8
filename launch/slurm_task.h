// srun's variables are inherited, so they alone don't tell whether srun meant this process as one of its
// tasks.
#pragma once

#include <sys/types.h>

namespace topgan::launch {

// In both, `task` is SLURM_TASK_PID: the process that SLURM started, which is this one or an ancestor.

// Whether the task is a shell on a terminal, as from `srun --pty` or `salloc`, and this command was typed in
// it.
bool was_typed_in_task(pid_t task);

// Whether the task is a batch script, which keeps the step's variables of the shell that submitted it.
bool is_batch_script(pid_t task);

}  // namespace topgan::launch
