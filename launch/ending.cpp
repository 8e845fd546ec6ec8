#include "launch/ending.h"

#include <c10/util/Exception.h>

#include "base/user_error.h"
#include "launch/communicator.h"

namespace topgan::launch {

std::string message_of(const std::exception& error) {
  const auto* libtorch_error = dynamic_cast<const c10::Error*>(&error);
  return libtorch_error != nullptr ? libtorch_error->what_without_backtrace() : error.what();
}

Ending failure(const std::string& who, const std::string& what) {
  return {Ending::Kind::kFailure, Ending::kFailureStatus, concat("Error: ", who, ' ', what)};
}

Ending ending_by(const std::exception& error, const std::string& who) {
  if (dynamic_cast<const UserError*>(&error) != nullptr) {
    return {Ending::Kind::kMistake, UserError::kExitStatus, concat("Error: ", error.what())};
  }
  if (dynamic_cast<const ConnectionLost*>(&error) != nullptr) {
    Ending ending = failure(who, concat("could not reach the other processes: ", error.what()));
    ending.kind = Ending::Kind::kConnectionLost;
    return ending;
  }
  return failure(who, "failed: " + message_of(error));
}

Ending ending_by_silence(const std::string& who, bool had_joined, Seconds timeout) {
  return failure(who, concat(had_joined ? "has shown no sign of life for " : "did not join within ",
                             timeout.count(), " s. If its machine is just very slow, raise --timeout."));
}

}  // namespace topgan::launch
