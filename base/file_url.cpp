#include "base/file_url.h"

#include "base/user_error.h"

namespace topgan {

// Not by libcurl, which a build may be without.
std::string path_of_file_url(const std::string& text) {
  constexpr std::string_view kScheme = "file://";
  constexpr std::string_view kHost = "localhost";
  std::string_view rest = text;
  if (lower_case(rest.substr(0, kScheme.size())) != kScheme) return text;
  rest.remove_prefix(kScheme.size());
  if (rest.starts_with(kHost)) rest.remove_prefix(kHost.size());
  if (!rest.starts_with('/')) {
    throw UserError(text,
                    " does not name a file of this machine. Write file:///full/path, or just the path.");
  }
  std::string path;
  while (!rest.empty()) {
    const bool may_be_escape = rest.size() >= 3 && rest[0] == '%';
    const uint8_t byte = may_be_escape ? parse_number<uint8_t>(rest.substr(1, 2), 16).value_or(0) : 0;
    path += byte != 0 ? static_cast<char>(byte) : rest[0];
    rest.remove_prefix(byte != 0 ? 3 : 1);
  }
  return path;
}

}  // namespace topgan
