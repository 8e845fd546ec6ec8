// What a worker does, whoever started it.
#pragma once

#include "launch/board.h"
#include "launch/job.h"
#include "launch/membership.h"

namespace topgan::launch {

// Does this process's work, waits for the others to finish theirs, and returns the job's exit status.
int work_together(const Work& work, Communicator& communicator, const Membership& member,
                  std::string payload);

// Waits until no process needs this one's connections any more.
void take_leave(Communicator& communicator);

// Ends this process without running destructors, which could wait for processes that are gone.
[[noreturn]] void exit_at_once(int status);

// The whole life of a process that a launcher started.
[[noreturn]] void serve_launcher(const Board::Invitation& invitation, const Work& work);

}  // namespace topgan::launch
