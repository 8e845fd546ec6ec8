#pragma once

#include <cerrno>
#include <system_error>

namespace topgan::launch {

// Passes on the result of a system call, or throws if it tells of an error.
template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

}  // namespace topgan::launch
