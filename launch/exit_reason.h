// Why a process, and with it the job, ends.
#pragma once

#include <cstdint>
#include <exception>
#include <string>

#include "base/message.h"

namespace topgan::launch {

struct ExitReason {
  static constexpr int kFailureStatus = 1;

  enum class Kind : uint8_t {
    kDeliberate,      // The work returned, or the user ended it.
    kUserError,       // It would only happen again.
    kFailure,         // Any other exception, an IoError too; a crash; or a heartbeat that has stopped.
    kConnectionLost,  // Probably just the effect of another process's end.
  };

  Kind kind = Kind::kDeliberate;
  int status = 0;
  std::string text;  // Empty if there is nothing to say.

  bool is_restartable() const { return kind == Kind::kFailure || kind == Kind::kConnectionLost; }

  void report_to(const MessageSink& report) const;
};

// Without LibTorch's stack trace.
std::string message_of(const std::exception& error);

// `who` is the name of a process, and `what` continues the sentence.
ExitReason failure_of(const std::string& who, const std::string& what);

// For an exception that has left the work of the process `who`.
ExitReason exit_reason_of(const std::exception& error, const std::string& who);

// Ends this process without running destructors, which could wait for processes that are gone.
[[noreturn]] void exit_at_once(int status);

}  // namespace topgan::launch
