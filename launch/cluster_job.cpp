#include "launch/cluster_job.h"

#include <c10/core/DeviceGuard.h>
#include <c10/util/Logging.h>

#include <cstdlib>
#include <future>

#include "base/text.h"
#include "launch/connection.h"
#include "launch/signals.h"
#include "launch/watchdog.h"
#include "launch/worker.h"

namespace topgan::launch {
namespace {

// The store's own limit is not exact, and does not cover a server that is frozen.
Meeting meet(const Job& job, const ClusterSeat& seat) {
  auto meeting = std::async(std::launch::async, [&] { return Meeting(seat, 2 * job.timeout); });
  const std::string first = concat("process 0 (at ", seat.host, ", port ", seat.port, ')');
  Ending ending = ending_by_silence(first, false, job.timeout);
  try {
    if (meeting.wait_for(job.timeout) == std::future_status::ready) return meeting.get();
  } catch (const c10::DistError& error) {
    ending = failure(first, "can't be reached: " + message_of(error));
  }
  // One speaks for each machine, since a firewall may have shut out just this one.
  if (seat.local_rank == 0 || seat.rank == 1) job.report(ending.message);
  exit_at_once(ending.status);
}

// Rank 0's payload, or nothing if there is no work.
std::optional<std::string> share_payload(const Job& job, Communicator& communicator, bool restarting) {
  const std::optional<std::string> payload =
      communicator.rank() == 0 ? job.prepare(restarting) : std::nullopt;
  if (communicator.vote({payload ? 1 : 0})[0] == 0) return std::nullopt;
  return communicator.broadcast(payload.value_or(""));
}

}  // namespace

int join_cluster_job(const Job& job, const ClusterSeat& seat, const Work& work) {
  // c10d warns of every lost connection in every process, with a stack trace.
  if (std::getenv("TORCH_CPP_LOG_LEVEL") == nullptr) FLAGS_caffe2_log_level = c10::GLOG_ERROR;

  const Membership member{.rank = seat.rank,
                          .size = seat.size,
                          .device = job.placement.device(seat.local_rank),
                          .threads = job.placement.threads,
                          .backend = job.placement.backend,
                          .one_machine = seat.one_machine,
                          .timeout = job.timeout};
  const c10::DeviceGuard current_device(member.device);

  Meeting meeting = meet(job, seat);
  std::unique_ptr<Communicator> communicator;
  std::optional<StopSignalCatcher> signals;
  int status = 0;
  {
    const auto store = meeting.open_store();
    Watchdog watchdog(meeting, seat, member, job.report);
    try {
      communicator = connect(store, member);
      auto payload = share_payload(job, *communicator, seat.restarts > 0 || meeting.attempt() > 0);
      signals.emplace();
      if (payload) status = work_together(work, *communicator, member, *std::move(payload));
    } catch (const std::exception& error) {
      watchdog.end_job(ending_by(error, member.name()));
    }
  }
  take_leave(*communicator);
  return status;
}

}  // namespace topgan::launch
