#include "base/text.h"

#include <cctype>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <memory>

namespace topgan {

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): only this form lets the compiler check the format.
std::string formatted(const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  char* text = nullptr;
  const int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  if (length < 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
  return {text, static_cast<size_t>(length)};
}

std::string lower_case(std::string_view ascii) {
  std::string lower(ascii);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string counted(int64_t count, std::string_view one, std::string_view several) {
  if (count == 1) return concat("1 ", one);
  return several.empty() ? concat(count, ' ', one, 's') : concat(count, ' ', several);
}

}  // namespace topgan
