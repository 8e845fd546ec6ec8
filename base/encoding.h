#pragma once

#include <string>
#include <string_view>

namespace topgan {

// `encoding` is a name that iconv knows, such as CP932 or UTF-16.
// Throws UserError with the reason alone, for an unknown encoding or bytes that do not fit it.
std::string to_utf8(std::string_view bytes, const std::string& encoding);

}  // namespace topgan
