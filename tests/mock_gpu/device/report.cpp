#include "tests/mock_gpu/device/report.h"

#include <execinfo.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <utility>

#include "tests/mock_gpu/device/cards.h"

namespace topgan::mock {
namespace {

constexpr int kViolationStatus = 70;

struct Counters {
  Activity recent, all;
  int64_t tensor_bytes = 0, peak_reserved_bytes = 0;
  int card = 0;
};

pid_t parent_of(pid_t process) {
  std::ifstream status(text("/proc/", process, "/status"));
  std::string word;
  while (status >> word && word != "PPid:") continue;
  pid_t parent = 0;
  status >> parent;
  return parent;
}

// A launcher could restart this process, and a script could ignore its status.
void end_command() {
  const int64_t command = setting("COMMAND_PID", 0, 0);
  for (pid_t ancestor = getppid(); ancestor > 1; ancestor = parent_of(ancestor)) {
    if (ancestor == command) kill(ancestor, SIGKILL);
  }
}

void summarise() {
  const Lock lock = lock_device();
  const auto& [recent, all, tensor_bytes, peak_reserved_bytes, card] = global<Counters>();
  std::string line = text("card ", card, ", tensor MiB ", all.peak_bytes >> 20, ", reserved MiB ",
                          peak_reserved_bytes >> 20, ", launches ", bench::total(all.launches), ", waits ",
                          bench::total(all.waits), ", graphs ", all.graphs.size());
  for (const auto& [type, flops] : all.flops) line += text(", ", type, " FLOP ", flops);
  log(line);
}

}  // namespace

void log(const std::string& line) {
  const char* path = std::getenv("MOCKGPU_LOG");
  const std::string whole = text("mockgpu[", getpid(), "]: ", line, '\n');
  if (path == nullptr || !(std::ofstream(path, std::ios::app) << whole)) std::fputs(whole.c_str(), stderr);
}

void violation(const std::string& rule) {
  log("VIOLATION " + rule);
  if (std::getenv("MOCKGPU_LOG") != nullptr) std::fprintf(stderr, "mockgpu: VIOLATION %s\n", rule.c_str());
  if (setting("BACKTRACE", 0, 0) != 0) {
    std::array<void*, 64> frames{};
    backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
  }
  std::fflush(nullptr);
  end_command();
  _exit(kViolationStatus);
}

void count(Activity::Counts Activity::* kind, const std::string& name, int64_t amount) {
  const Lock lock = lock_device();
  for (Activity* activity : {&global<Counters>().recent, &global<Counters>().all})
    (activity->*kind)[name] += amount;
}

void count_graph(int64_t launches) {
  const Lock lock = lock_device();
  for (Activity* activity : {&global<Counters>().recent, &global<Counters>().all})
    activity->graphs.push_back(launches);
}

void count_memory(int64_t tensor_bytes, int64_t reserved_bytes) {
  const Lock lock = lock_device();
  auto& counters = global<Counters>();
  counters.tensor_bytes = tensor_bytes;
  counters.peak_reserved_bytes = std::max(counters.peak_reserved_bytes, reserved_bytes);
  for (Activity* activity : {&counters.recent, &counters.all})
    activity->peak_bytes = std::max(activity->peak_bytes, tensor_bytes);
}

Activity take_activity() {
  const Lock lock = lock_device();
  auto& counters = global<Counters>();
  return std::exchange(counters.recent, {.peak_bytes = counters.tensor_bytes});
}

void summarise_at_exit(int card) {
  global<Counters>().card = card;
  std::atexit(summarise);
}

}  // namespace topgan::mock
