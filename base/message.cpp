#include "base/message.h"

#include <iostream>

namespace topgan {

std::string Message::shown() const {
  if (severity == Severity::kNote) return text;
  return (severity == Severity::kWarning ? "Warning: " : "Error: ") + text;
}

void print_message(const Message& message) {
  std::cout.flush();
  std::cerr << message.shown() + "\n";
}

}  // namespace topgan
