// A small job for the launcher's tests: toy_job SCENE PROCESSES TIMEOUT MAX_RESTARTS
// PROCESSES is 0 to leave the number open. After a restart, the scene "loop" gives way to "exchange".
#include <ATen/ATen.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <thread>

#include "base/errors.h"
#include "launch/job.h"
#include "launch/signals.h"

namespace topgan::launch {
namespace {

using namespace std::chrono_literals;

template <class... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  std::cout << fmt::format(format, std::forward<Args>(args)...) + '\n' << std::flush;
}

bool is_refused(Communicator& communicator, const at::Tensor& tensor) {
  try {
    communicator.all_reduce(tensor);
    return false;
  } catch (const c10::Error&) {
    return true;
  }
}

void exchange(const Worker& worker) {
  Communicator& communicator = worker.communicator;
  const int rank = communicator.rank();

  // Two sums under way at once, finished in the other order.
  const at::Tensor small = at::full({1}, rank + 1, at::TensorOptions(at::kDouble).device(worker.device));
  at::manual_seed(rank);
  const at::Tensor large = at::randn({100'003}).to(worker.device);
  const auto finish_small = communicator.all_reduce_async(small);
  communicator.all_reduce_async(large)();
  finish_small();

  const at::Tensor on_host = large.cpu();
  const auto copies =
      communicator.all_gather({static_cast<const char*>(on_host.const_data_ptr()), on_host.nbytes()});
  const std::vector<int64_t> maxima = communicator.all_reduce_max({rank, -rank});
  const std::vector<std::string> gathered = communicator.all_gather(std::string(rank, 'x'));
  const std::string broadcast = communicator.broadcast(fmt::format("from {}", rank));
  const std::string nothing = communicator.broadcast("");
  say("rank {} of {}: sum {}, equal copies {}, maxima {}, gathered {}, broadcast {}{}", rank,
      communicator.size(), small.item<double>(), std::ranges::count(copies, copies[0]), join(maxima, " "),
      join(gathered, "|"), broadcast, nothing);
  if (is_refused(communicator, at::zeros({4, 4}).t()) &&
      is_refused(communicator, at::zeros({4}, at::kBool))) {
    say("unsafe sums are refused");
  }
}

// Computes until the kernel sends SIGXCPU, which it shows by raising the soft limit. Without a limit,
// returns.
void compute_past_cpu_limit() {
  const auto soft_limit = [] {
    rlimit limit{};
    getrlimit(RLIMIT_CPU, &limit);
    return limit.rlim_cur;
  };
  for (const rlim_t first = soft_limit(); first != RLIM_INFINITY && soft_limit() == first;) continue;
}

// Iterates until the processes agree to stop.
int loop(const Worker& worker) {
  Communicator& communicator = worker.communicator;
  // In order of rank, so that a test can read the ids off one after another.
  for (int rank = 0; rank < communicator.size(); ++rank) {
    if (rank == communicator.rank()) say("ready {}", getpid());
    communicator.barrier();
  }
  for (int iteration = 0;; ++iteration) {
    std::this_thread::sleep_for(10ms);
    if (worker.payload == "costly-save" && stop_signal() == 0) compute_past_cpu_limit();
    if (const auto signal = static_cast<int>(communicator.all_reduce_max({stop_signal()})[0]); signal != 0) {
      say("stopped at iteration {}.", iteration);
      return stopped_status(signal);
    }
  }
}

int work(const Worker& worker) {
  const std::string& scene = worker.payload;
  const int rank = worker.communicator.rank();
  if (scene == "loop") return loop(worker);
  if (scene == "mistake") throw UserError("The flag is wrong.");
  if (scene == "disk-fault" && rank == 1) throw IoError("The disk is gone.");
  if (scene == "fault" && rank == 1) TORCH_CHECK(false, "the kernel broke");
  if (scene == "exit" && rank == 1) std::_Exit(0);
  if (scene == "slow" && rank == 0) std::this_thread::sleep_for(8s);
  if (scene == "status") return rank == 1 ? 3 : 0;
  if (scene == "endless-save") {
    loop(worker);
    while (true) pause();
  }
  if (scene == "save-aloud" || scene == "costly-save") {
    const int status = loop(worker);
    if (scene == "costly-save") compute_past_cpu_limit();
    std::cerr << "saved\n";
    return status;
  }
  exchange(worker);
  return 0;
}

int run(const std::vector<std::string>& arguments) {
  if (std::getenv("TOY_WORKER_1_STALLS") != nullptr && arguments.at(0) == "(worker 1)") pause();
  enable_workers(work);

  const std::string& scene = arguments.at(0);
  PlacementRequest request{.device = "cpu", .threads = 1};
  if (const int processes = std::stoi(arguments.at(1)); processes > 0) request.gpus = processes;
  const auto prepare = [&](bool restarting) -> std::optional<std::string> {
    say("preparing {}", restarting ? "again" : "afresh");
    if (scene == "bad-input") throw UserError("The data is missing.");
    if (scene == "finished") return std::nullopt;
    return restarting && scene == "loop" ? "exchange" : scene;
  };
  const int status = run_job({.placement = place(request),
                              .prepare = prepare,
                              .timeout = Seconds(std::stod(arguments.at(2))),
                              .max_restarts = std::stoi(arguments.at(3))});
  if (scene == "costly-save") compute_past_cpu_limit();  // As unloading the libraries may.
  return status;
}

}  // namespace
}  // namespace topgan::launch

int main(int argc, char** argv) {
  try {
    return topgan::launch::run({argv + 1, argv + argc});
  } catch (const topgan::Error& error) {
    std::cerr << error.what() << '\n';
    return topgan::Error::kExitStatus;
  }
}
