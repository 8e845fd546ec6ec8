#include "launch/worker.h"

#include <c10/core/DeviceGuard.h>
#include <sys/prctl.h>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <iostream>
#include <thread>

#include "base/text.h"
#include "launch/connection.h"
#include "launch/signals.h"

namespace topgan::launch {
namespace {

// From a thread of its own, so that a long save or metric is not taken for death.
[[noreturn]] void beat_forever(Slot* slot) {
  while (true) {
    ++slot->beats;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

}  // namespace

std::string Membership::name() const {
  std::array<char, HOST_NAME_MAX + 1> host{};
  if (!one_machine) gethostname(host.data(), HOST_NAME_MAX);
  return concat("process ", rank, " (", device, one_machine ? "" : " on ", host.data(), ')');
}

int work_together(const Work& work, Communicator& communicator, const Membership& member,
                  std::string payload) {
  const int status = work({communicator, member.device, member.threads, member.name(), std::move(payload)});
  return static_cast<int>(communicator.vote({status})[0]);
}

void take_leave(Communicator& communicator) {
  try {
    communicator.barrier();
  } catch (const ConnectionLost&) {  // NOLINT(bugprone-empty-catch): the quickest has already left.
  }
}

void exit_at_once(int status) {
  std::cout.flush();
  std::fflush(nullptr);
  std::_Exit(status);
}

void serve_launcher(const Board::Invitation& invitation, const Work& work) {
  prctl(PR_SET_NAME, program_invocation_short_name);  // It would be "exe".
  const Board board(invitation);
  Slot& slot = board.slots()[invitation.rank];
  const Membership member = slot.member;

  // These outlive an exception, so that the launcher has its message before the others lose the connection.
  std::unique_ptr<Communicator> communicator;
  std::optional<StopSignalCatcher> signals;
  try {
    const c10::DeviceGuard current_device(member.device);
    std::thread(beat_forever, &slot).detach();
    communicator = connect(c10::make_intrusive<c10d::FileStore>(board.store_path(), member.size), member);
    signals.emplace(&slot.stop_signal);
    const int status = work_together(work, *communicator, member, board.payload());
    slot.post({.status = status});
    take_leave(*communicator);
    communicator.reset();
    std::exit(status);
  } catch (const std::exception& error) {
    const Ending ending = ending_by(error, member.name());
    std::cout.flush();  // The launcher may kill this process as soon as it has the message.
    slot.post(ending);
    exit_at_once(ending.status);
  }
}

}  // namespace topgan::launch
