#include "base/text.h"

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

}  // namespace topgan
