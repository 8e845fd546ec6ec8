#include "launch/job.h"

#include <iostream>

#include "base/user_error.h"
#include "launch/cluster_job.h"
#include "launch/launcher.h"
#include "launch/worker.h"

namespace topgan::launch {
namespace {

constexpr Seconds kShortestTimeout{1};
constexpr Seconds kLongestTimeout = std::chrono::hours(24);

Work& enabled_work() {
  static Work work;
  return work;
}

void check(const Job& job) {
  const bool timeout_is_valid =
      job.timeout.count() >= kShortestTimeout.count() && job.timeout.count() <= kLongestTimeout.count();
  if (!timeout_is_valid) {
    throw UserError("--timeout must be from ", kShortestTimeout.count(), " to ", kLongestTimeout.count(),
                    " seconds, not ", job.timeout.count(), '.');
  }
  if (job.placement.seat && job.max_restarts > 0) {
    throw UserError("--max-restarts can't restart processes that ", job.placement.seat->starter,
                    " started. Give it to torchrun instead, or requeue the job with --auto-resume.");
  }
}

}  // namespace

void enable_workers(Work work) {
  if (const auto invitation = Board::take_invitation()) serve_launcher(*invitation, work);
  enabled_work() = std::move(work);
}

int run_job(const Job& job) {
  // Each worker would run main as a launcher again, without end.
  if (!enabled_work()) throw std::logic_error("launch::enable_workers must be called first in main");
  check(job);
  Job complete = job;
  if (!complete.prepare) complete.prepare = [](bool) { return ""; };
  if (!complete.report) complete.report = [](const std::string& message) { std::cerr << message + '\n'; };
  const std::optional<ClusterSeat>& seat = job.placement.seat;
  return seat ? join_cluster_job(complete, *seat, enabled_work()) : launch_workers(complete);
}

}  // namespace topgan::launch
