// The ways in which a process, and with it the job, can end.
#pragma once

#include <cstdint>
#include <exception>
#include <string>

#include "launch/membership.h"

namespace topgan::launch {

struct Ending {
  static constexpr int kFailureStatus = 1;

  enum class Kind : uint8_t {
    kDeliberate,      // The work returned, or the user ended it.
    kMistake,         // A UserError.
    kFailure,         // Any other exception, a crash, or silence.
    kConnectionLost,  // Probably just the echo of another process's end.
  };

  Kind kind = Kind::kDeliberate;
  int status = 0;
  std::string message;
};

// How long a lost connection waits for its cause to show, before it is reported itself.
constexpr Seconds kTimeToFindTheCause{4};

// Without LibTorch's stack trace.
std::string message_of(const std::exception& error);

// `who` is the name of a process, and `what` continues the sentence.
Ending failure(const std::string& who, const std::string& what);

Ending ending_by(const std::exception& error, const std::string& who);
Ending ending_by_silence(const std::string& who, bool had_joined, Seconds timeout);

}  // namespace topgan::launch
