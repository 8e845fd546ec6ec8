#include "base/encoding.h"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>

#include "base/errors.h"

namespace topgan {

std::string to_utf8(std::string_view bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    throw UserError("{} is not a known encoding; `iconv --list` names them", encoding);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);

  std::string text;
  std::array<char, 4096> block;
  char* in = const_cast<char*>(bytes.data());
  size_t unread = bytes.size();
  for (bool flushed = false; !flushed;) {
    // Some encodings hold a letter back in case an accent follows. A call without input lets it out.
    flushed = unread == 0;
    char* out = block.data();
    size_t room = block.size();
    if (iconv(opened, flushed ? nullptr : &in, &unread, &out, &room) == SIZE_MAX && errno != E2BIG) {
      throw UserError("it is not {} text at byte {}", encoding, bytes.size() - unread + 1);
    }
    text.append(block.data(), out);
  }
  return text;
}

}  // namespace topgan
