// The failures that need no bug report. Commands print the message alone and exit with kExitStatus.
#pragma once

#include <stdexcept>

#include "base/text.h"

namespace topgan {

// Its message names the cause and the remedy.
class Error : public std::runtime_error {
 public:
  static constexpr int kExitStatus = 2;

  explicit Error(const std::string& message) : std::runtime_error(message) {}

  template <class First, class... Rest>
  Error(fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest)
      : std::runtime_error(fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...)) {}

  // Whether the disk or the network is at fault, so that the same command may work the next time.
  virtual bool is_transient() const { return false; }
};

// A mistake in the flags or the input. The same command would fail again.
class UserError : public Error {
 public:
  using Error::Error;
};

// A fault of the disk or the network, which may pass.
class IoError : public Error {
 public:
  using Error::Error;

  bool is_transient() const override { return true; }
};

[[noreturn]] inline void throw_error(bool is_transient, const std::string& message) {
  if (is_transient) throw IoError(message);
  throw UserError(message);
}

// For a caller that has more to say about an error, and must not change whose fault it is.
template <class... Args>
[[noreturn]] void rethrow_as(const Error& error, fmt::format_string<Args...> format, Args&&... args) {
  throw_error(error.is_transient(), fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace topgan
