#include "base/typed_path.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/errors.h"

namespace topgan {

std::string expand_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const size_t end = std::min(path.find('/'), path.size());
  const std::string user = path.substr(1, end - 1);
  if (const char* home = std::getenv("HOME"); user.empty() && home != nullptr && *home != '\0') {
    return home + path.substr(end);
  }
  const passwd* account = user.empty() ? getpwuid(getuid()) : getpwnam(user.c_str());
  return account != nullptr ? account->pw_dir + path.substr(end) : path;
}

// Not by libcurl, which a build may be without.
std::string path_of_file_url(const std::string& text) {
  constexpr std::string_view kScheme = "file://";
  constexpr std::string_view kHost = "localhost";
  std::string_view rest = text;
  if (lower_case(rest.substr(0, kScheme.size())) != kScheme) return text;
  rest.remove_prefix(kScheme.size());
  if (rest.starts_with(kHost)) rest.remove_prefix(kHost.size());
  if (!rest.starts_with('/')) {
    throw UserError("{} does not name a file of this machine. Write file:///full/path, or just the path.",
                    text);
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
