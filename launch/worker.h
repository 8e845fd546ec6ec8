// The life of a worker: it joins the others, does the work, and tells whoever supervises it how that ended.
#pragma once

#include "launch/job.h"
#include "launch/status_page.h"

namespace topgan::launch {

// In a process that our launcher started.
[[noreturn]] void run_local_worker(const StatusPage::Handle& handle, const Work& work);

// In a process that torchrun or srun started. Returns the job's exit status, or exits if the job fails.
int run_cluster_worker(const Job& job, const Work& work);

}  // namespace topgan::launch
