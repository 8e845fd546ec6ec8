#pragma once

#include <sstream>
#include <string>

namespace topgan {

// The parts one after another, each as a stream prints it.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return std::move(text).str();
}

// The items with `separator` between them.
template <class Items>
std::string join(const Items& items, std::string_view separator) {
  std::ostringstream text;
  std::string_view before;
  for (const auto& item : items) {
    text << before << item;
    before = separator;
  }
  return std::move(text).str();
}

// What printf would print.
[[gnu::format(printf, 1, 2)]] std::string formatted(const char* format, ...);

}  // namespace topgan
