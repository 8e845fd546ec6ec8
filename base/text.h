#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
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

std::string lower_case(std::string_view ascii);

// "1 file", "2 files". The plural need be given only if it is more than an s.
std::string counted(int64_t count, std::string_view one, std::string_view several = {});

// Nothing unless all of the text is a number that the type can hold. `format` is that of std::from_chars.
template <class Number, class... Format>
std::optional<Number> parse_number(std::string_view text, Format... format) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, format...);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace topgan
