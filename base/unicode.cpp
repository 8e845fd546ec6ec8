#include "base/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "base/text.h"

namespace topgan {
namespace {

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

std::string composed(std::string_view text, int options) {
  uint8_t* mapped = nullptr;
  const auto length =
      utf8proc_map(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &mapped,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options));
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  return length < 0 ? std::string(text) : std::string(mapped, mapped + length);
}

}  // namespace

std::string to_nfc(std::string_view text) { return is_ascii(text) ? std::string(text) : composed(text, 0); }

std::string fold_case(std::string_view text) {
  return is_ascii(text) ? lower_case(text) : composed(text, UTF8PROC_CASEFOLD);
}

std::string_view trimmed(std::string_view text) {
  constexpr auto kSpaces = std::to_array<std::string_view>({" ", "\t", "\r", "\n", "\u00A0", "\u3000"});
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

}  // namespace topgan
