#pragma once

#include "launch/job.h"

namespace topgan::launch {

// Does one process's part of a job that torchrun or srun started. If the job fails, the process exits.
int join_cluster_job(const Job& job, const ClusterSeat& seat, const Work& work);

}  // namespace topgan::launch
