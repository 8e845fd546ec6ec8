#include "job/job.h"

#include <csignal>

#include "job/options/flags_json.h"
#include "job/options/hyperparameters.h"
#include "job/options/presets.h"
#include "job/planner.h"
#include "job/worker.h"
#include "launch/job.h"
#include "ops/device.h"

namespace topgan::job {
namespace {

// A worker has these only where torchrun or srun started it, and it came through run_job itself.
std::optional<TrainFlags>& own_flags() {
  static std::optional<TrainFlags> flags;
  return flags;
}

bool is_demo(const TrainFlags& typed) {
  if (typed->data || typed->resume) return false;
  const auto& run = typed->continued_folder;
  const std::optional<Settings> settings = run ? RunFolder(*run).read_settings() : std::nullopt;
  return !run || (settings && !settings->given->data);
}

launch::Placement place(const TrainFlags& typed) {
  launch::PlacementRequest request{
      .device = typed->device, .gpus = typed->gpus, .backend = typed->backend, .threads = typed->threads};
  if (is_demo(typed)) {
    request.may_share_gpus = true;
    request.default_processes = kDemoProcesses;
  }
  return launch::place(request);
}

}  // namespace

void enable_workers() {
  // A limit on the size of files must fail a write, as a full disk does, and not end the run.
  std::signal(SIGXFSZ, SIG_IGN);
  launch::enable_workers([](const launch::Worker& worker) {
    ops::tune_process(worker.threads);
    return carry_out(unpack_plan(worker.payload), worker.communicator, worker.device, own_flags());
  });
}

JobOutcome run_job(const Flags& flags, const std::string& program) {
  const TrainFlags command_line(flags);
  const TrainFlags& typed = own_flags().emplace(complete_flags(command_line));
  const launch::Placement placement = place(typed);
  Console console;
  Planner planner(command_line, typed, placement, program, console);
  std::optional<Plan> plan;
  const auto prepare = [&](bool restarting) {
    plan = planner.prepare(restarting);
    return plan ? std::optional(pack(*plan)) : std::nullopt;
  };
  const auto memory_advice = [&] {
    return host_memory_advice(
        split_of(plan.value().hyperparameters(placement.processes), placement.processes), placement.gpus > 0);
  };
  const int status = launch::run_job({.placement = placement,
                                      .prepare = prepare,
                                      .on_common_gpu = [&](const auto& gpu) { planner.plan_for(gpu); },
                                      .timeout = std::chrono::duration<double>(typed->timeout_seconds),
                                      .max_restarts = static_cast<int>(typed->max_restarts),
                                      .report = [&](const Message& message) { console.complain(message); },
                                      .memory_advice = memory_advice});
  const std::optional<RunFolder> folder = planner.folder();
  return {status, folder ? folder->path() : ""};
}

}  // namespace topgan::job
