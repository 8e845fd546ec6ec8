#include "launch/exit_reason.h"

#include <c10/util/Exception.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "base/errors.h"
#include "launch/communicator.h"

namespace topgan::launch {

void ExitReason::report_to(const MessageSink& report) const {
  if (!text.empty()) report({kind == Kind::kDeliberate ? Severity::kNote : Severity::kError, text});
}

std::string message_of(const std::exception& error) {
  const auto* libtorch_error = dynamic_cast<const c10::Error*>(&error);
  return libtorch_error != nullptr ? libtorch_error->what_without_backtrace() : error.what();
}

ExitReason failure_of(const std::string& who, const std::string& what) {
  return {ExitReason::Kind::kFailure, ExitReason::kFailureStatus, fmt::format("{} {}", who, what)};
}

ExitReason exit_reason_of(const std::exception& error, const std::string& who) {
  if (const auto* known = dynamic_cast<const Error*>(&error)) {
    return {known->is_transient() ? ExitReason::Kind::kFailure : ExitReason::Kind::kUserError,
            Error::kExitStatus, error.what()};
  }
  if (dynamic_cast<const ConnectionLost*>(&error) != nullptr) {
    return {ExitReason::Kind::kConnectionLost, ExitReason::kFailureStatus,
            fmt::format("{} could not reach the other processes: {}", who, error.what())};
  }
  return failure_of(who, "failed: " + message_of(error));
}

void exit_at_once(int status) {
  std::cout.flush();
  std::fflush(nullptr);
  std::_Exit(status);
}

}  // namespace topgan::launch
