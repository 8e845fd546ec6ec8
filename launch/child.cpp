#include "launch/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <ctime>
#include <string>
#include <vector>

#include "base/text.h"
#include "launch/signals.h"
#include "launch/system_call.h"

namespace topgan::launch {
namespace {

constexpr int kCouldNotStart = 127;

pid_t start(const Board& board, int rank) {
  std::string label = concat("(worker ", rank, ')');  // Only for ps to show.
  const std::array<char*, 3> arguments{program_invocation_name, label.data(), nullptr};
  std::string invitation = board.invitation(rank);
  std::vector<char*> environment{invitation.data()};
  for (char* const* entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
  environment.push_back(nullptr);

  // A stop signal stays pending until the worker is ready to record it.
  const sigset_t stop_signals = stop_signal_set();
  sigset_t earlier_mask;
  pthread_sigmask(SIG_BLOCK, &stop_signals, &earlier_mask);
  const pid_t launcher = getpid();
  const pid_t id = fork();
  if (id == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int file : board.files()) fcntl(file, F_SETFD, 0);
    // This path leads to the running program even after a rebuild has replaced its file.
    if (getppid() == launcher) execve("/proc/self/exe", arguments.data(), environment.data());
    _exit(kCouldNotStart);
  }
  pthread_sigmask(SIG_SETMASK, &earlier_mask, nullptr);
  return checked(id, "fork");
}

}  // namespace

Child::Child(const Board& board, int rank) : id_(start(board, rank)) {}

Child::~Child() {
  send(SIGKILL);
  if (!wait_status_) waitpid(id_, nullptr, 0);
}

void Child::send(int signal) const {
  if (!wait_status_) kill(id_, signal);
}

std::optional<int> Child::poll() {
  int status = 0;
  if (!wait_status_ && waitpid(id_, &status, WNOHANG) != 0) wait_status_ = status;
  return wait_status_;
}

int64_t Child::cpu_nanoseconds() const {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(id_, &clock) == 0) clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace topgan::launch
