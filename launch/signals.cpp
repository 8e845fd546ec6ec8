#include "launch/signals.h"

#include <array>
#include <atomic>
#include <map>

namespace topgan::launch {
namespace {

constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU};

std::atomic<int> first_signal = 0;
std::atomic<std::atomic<int>*> first_signal_copy = nullptr;
std::atomic<bool> interrupted = false;
std::atomic<bool> past_cpu_limit = false;

void record(int signal) {
  int none = 0;
  first_signal.compare_exchange_strong(none, signal);
  if (std::atomic<int>* copy = first_signal_copy) *copy = first_signal.load();
  if (signal == SIGINT) interrupted = true;
  if (signal == SIGXCPU) past_cpu_limit = true;
}

bool is_ignored(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

}  // namespace

int stop_signal() { return first_signal; }

sigset_t stop_signal_set() {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : kStopSignals) sigaddset(&set, signal);
  return set;
}

std::string signal_name(int signal) {
  // Many clusters have a C library from before sigabbrev_np.
  static const std::map<int, std::string> names = {
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGHUP, "SIGHUP"},
      {SIGILL, "SIGILL"},   {SIGINT, "SIGINT"},   {SIGKILL, "SIGKILL"}, {SIGPIPE, "SIGPIPE"},
      {SIGQUIT, "SIGQUIT"}, {SIGSEGV, "SIGSEGV"}, {SIGTERM, "SIGTERM"}, {SIGUSR1, "SIGUSR1"},
      {SIGUSR2, "SIGUSR2"}, {SIGXCPU, "SIGXCPU"}};
  const auto found = names.find(signal);
  return found != names.end() ? found->second : "signal " + std::to_string(signal);
}

StopSignalCatcher::StopSignalCatcher(std::atomic<int>* copy) {
  const auto handle = [this](int signal, void (*handler)(int)) {
    struct sigaction action{};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    struct sigaction earlier{};
    sigaction(signal, &action, &earlier);
    earlier_actions_.emplace_back(signal, earlier);
  };
  first_signal = 0;
  first_signal_copy = copy;
  interrupted = false;
  for (const int signal : kStopSignals) {
    const bool under_nohup = signal == SIGHUP && is_ignored(signal);
    if (!under_nohup) handle(signal, record);
  }
  // Ctrl-C also ends a `| tee`, and the next line of output must not end the job before it has saved.
  handle(SIGPIPE, SIG_IGN);
  const sigset_t caught = stop_signal_set();
  pthread_sigmask(SIG_UNBLOCK, &caught, &earlier_mask_);
}

StopSignalCatcher::~StopSignalCatcher() {
  pthread_sigmask(SIG_SETMASK, &earlier_mask_, nullptr);
  for (const auto& [signal, action] : earlier_actions_) {
    // The kernel repeats SIGXCPU every second, which would end a process that has saved with a core dump.
    const bool would_kill = signal == SIGXCPU && past_cpu_limit && action.sa_handler == SIG_DFL;
    if (!would_kill) sigaction(signal, &action, nullptr);
  }
}

int StopSignalCatcher::count_interrupts() {
  if (interrupted.exchange(false)) ++interrupts_;
  return interrupts_;
}

}  // namespace topgan::launch
