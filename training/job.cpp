#include "training/job.h"

#include <csignal>

#include "launch/job.h"
#include "launch/placement_flags.h"
#include "ops/runtime.h"
#include "training/options/flags_json.h"
#include "training/options/presets.h"
#include "training/options/recipe_of.h"
#include "training/run/planner.h"
#include "training/worker.h"

namespace topgan::training {
namespace {

// A worker has these only where torchrun or srun started it, and it came through run_job itself.
std::optional<Flags>& own_flags() {
  static std::optional<Flags> flags;
  return flags;
}

bool is_demo(const Flags& typed) {
  if (typed.is_given("data") || typed.is_given("resume")) return false;
  const auto run = typed.find<std::string>("continue");
  const std::optional<Settings> settings = run ? RunFolder(*run).read_settings() : std::nullopt;
  return !run || (settings && !settings->given.is_given("data"));
}

launch::Placement place(const Flags& typed) {
  launch::PlacementRequest request = launch::request_of(typed);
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

JobOutcome run_job(const Flags& command_line, const std::string& program) {
  const Flags& typed = own_flags().emplace(complete_flags(command_line));
  const launch::Placement placement = place(typed);
  Console console;
  Planner planner(command_line, typed, placement, program, console);
  std::optional<Plan> plan;
  const auto prepare = [&](bool restarting) {
    plan = planner.prepare(restarting);
    return plan ? std::optional(pack(*plan)) : std::nullopt;
  };
  const auto memory_advice = [&] {
    return less_memory_advice(
        split_of(recipe_of(plan.value().settings, placement.processes), placement.processes));
  };
  const int status =
      launch::run_job({.placement = placement,
                       .prepare = prepare,
                       .timeout = std::chrono::duration<double>(typed.get<double>("timeout")),
                       .max_restarts = static_cast<int>(typed.get<int64_t>("max-restarts")),
                       .report = [&](const std::string& message) { console.complain(message); },
                       .memory_advice = memory_advice});
  const std::optional<RunFolder> folder = planner.folder();
  return {status, folder ? folder->path() : ""};
}

}  // namespace topgan::training
