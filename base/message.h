// What a command tells its user beside its results.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/text.h"

namespace topgan {

enum class Severity : uint8_t { kNote, kWarning, kError };

struct Message {
  Severity severity = Severity::kNote;
  std::string text;

  // As the user reads it: after "Warning: " or "Error: " if it is one, and without a final line break.
  std::string shown() const;

  bool operator==(const Message&) const = default;
};

using Messages = std::vector<Message>;
using MessageSink = std::function<void(const Message&)>;

template <class... Args>
Message note(fmt::format_string<Args...> format, Args&&... args) {
  return {Severity::kNote, fmt::format(format, std::forward<Args>(args)...)};
}

template <class... Args>
Message warning(fmt::format_string<Args...> format, Args&&... args) {
  return {Severity::kWarning, fmt::format(format, std::forward<Args>(args)...)};
}

inline Message error_message(std::string text) { return {Severity::kError, std::move(text)}; }

inline void append(Messages& messages, const Messages& more) {
  messages.insert(messages.end(), more.begin(), more.end());
}

// On standard error, after whatever standard output still holds.
void print_message(const Message& message);

}  // namespace topgan
