#pragma once

#include <algorithm>
#include <string_view>

namespace topgan::io {

// For a row of a table, or a line of JSON lines.
inline constexpr size_t kMaxRowBytes = size_t{4} << 20;

// Removes the first line from the text, and returns it with its end: LF, CRLF or CR.
inline std::string_view take_line(std::string_view& text) {
  size_t end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
  if (text.substr(end).starts_with("\r\n")) ++end;
  const std::string_view line = text.substr(0, end + 1);
  text.remove_prefix(line.size());
  return line;
}

}  // namespace topgan::io
