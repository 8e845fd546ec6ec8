#include "launch/worker.h"

#include <c10/core/DeviceGuard.h>
#include <c10/util/Logging.h>
#include <sys/prctl.h>
#include <torch/csrc/distributed/c10d/FileStore.hpp>

#include <cerrno>
#include <cstdlib>
#include <future>
#include <iostream>
#include <thread>

#include "base/errors.h"
#include "launch/connection.h"
#include "launch/signals.h"
#include "launch/watchdog.h"

namespace topgan::launch {
namespace {

// Does this process's work, waits for the others to finish theirs, and returns the job's exit status.
int work_together(const Work& work, Communicator& communicator, const WorkerConfig& config,
                  std::string payload) {
  const int status = work({communicator, config.device, config.threads, config.name(), std::move(payload)});
  return static_cast<int>(communicator.all_reduce_max({status})[0]);
}

// Waits until no process needs this one's connections any more.
void final_barrier(Communicator& communicator) {
  try {
    communicator.barrier();
  } catch (const ConnectionLost&) {  // NOLINT(bugprone-empty-catch): the quickest has already left.
  }
}

// From a thread of its own, so that a long save or metric is not taken for death.
[[noreturn]] void send_heartbeats(StatusPage::Slot* slot) {
  while (true) {
    ++slot->heartbeat;
    std::this_thread::sleep_for(kHeartbeatInterval);
  }
}

// The store's own limit is not exact, and does not cover a server that is frozen.
Rendezvous join_rendezvous(const Job& job, const RankInfo& rank_info) {
  auto rendezvous = std::async(std::launch::async, [&] { return Rendezvous(rank_info, 2 * job.timeout); });
  const std::string first = fmt::format("process 0 (at {}, port {})", rank_info.host, rank_info.port);
  ExitReason reason = timed_out({.name = first}, job.timeout);
  try {
    if (rendezvous.wait_for(job.timeout) == std::future_status::ready) return rendezvous.get();
  } catch (const c10::DistError& error) {
    reason = failure_of(first, "can't be reached: " + message_of(error));
  }
  // One reports for each machine, since a firewall may have shut out just this one.
  if (rank_info.local_rank == 0 || rank_info.rank == 1) reason.report_to(job.report);
  exit_at_once(reason.status);
}

void share_gpu_capabilities(const Job& job, Communicator& communicator) {
  const GpuCapabilities& own = job.placement.gpu;
  const int64_t has_gpu = job.placement.gpus > 0 ? 1 : 0;
  const std::vector<int64_t> most = communicator.all_reduce_max(
      {has_gpu, 1 - has_gpu, -static_cast<int64_t>(own.memory_bytes), own.has_tf32 ? 0 : 1});
  if (most[0] != 0 && most[1] != 0) {
    throw UserError(
        "Some of the job's processes see a GPU, and others see none. Give each task a GPU, or give "
        "--device=cpu.");
  }
  if (job.on_common_gpu) job.on_common_gpu({static_cast<double>(-most[2]), most[3] == 0});
}

// Rank 0's payload, or nothing if there is no work.
std::optional<std::string> share_payload(const Job& job, Communicator& communicator, bool restarting) {
  const std::optional<std::string> payload =
      communicator.rank() == 0 ? job.prepare(restarting) : std::nullopt;
  if (communicator.all_reduce_max({payload ? 1 : 0})[0] == 0) return std::nullopt;
  return communicator.broadcast(payload.value_or(""));
}

}  // namespace

void run_local_worker(const StatusPage::Handle& handle, const Work& work) {
  prctl(PR_SET_NAME, program_invocation_short_name);  // It would be "exe".
  const StatusPage page(handle);
  StatusPage::Slot& slot = page.slots()[handle.rank];
  const WorkerConfig config = slot.config;

  // These outlive an exception, so that the launcher has its message before the others lose the connection.
  std::unique_ptr<Communicator> communicator;
  std::optional<StopSignalCatcher> signals;
  try {
    const c10::DeviceGuard current_device(config.device);
    std::thread(send_heartbeats, &slot).detach();
    communicator = connect(c10::make_intrusive<c10d::FileStore>(page.store_path(), config.size), config);
    signals.emplace(&slot.stop_signal);
    const int status = work_together(work, *communicator, config, page.payload());
    slot.post({.status = status});
    final_barrier(*communicator);
    communicator.reset();
    std::exit(status);
  } catch (const std::exception& error) {
    const ExitReason reason = exit_reason_of(error, config.name());
    std::cout.flush();  // The launcher may kill this process as soon as it has the message.
    slot.post(reason);
    exit_at_once(reason.status);
  }
}

int run_cluster_worker(const Job& job, const Work& work) {
  // c10d warns of every lost connection in every process, with a stack trace.
  if (std::getenv("TORCH_CPP_LOG_LEVEL") == nullptr) FLAGS_caffe2_log_level = c10::GLOG_ERROR;

  const RankInfo& rank_info = job.placement.rank_info.value();
  const WorkerConfig config = worker_config(job.placement, rank_info.rank, job.timeout);
  const c10::DeviceGuard current_device(config.device);

  Rendezvous rendezvous = join_rendezvous(job, rank_info);
  std::unique_ptr<Communicator> communicator;
  std::optional<StopSignalCatcher> signals;
  int status = 0;
  {
    const auto store = rendezvous.open_store();
    Watchdog watchdog(rendezvous, rank_info, config, job.report);
    try {
      communicator = connect(store, config);
      share_gpu_capabilities(job, *communicator);
      auto payload = share_payload(job, *communicator, rank_info.restarts > 0 || rendezvous.attempt() > 0);
      signals.emplace();
      if (payload) status = work_together(work, *communicator, config, *std::move(payload));
    } catch (const std::exception& error) {
      watchdog.end_job(exit_reason_of(error, config.name()));
    }
  }
  final_barrier(*communicator);
  return status;
}

}  // namespace topgan::launch
