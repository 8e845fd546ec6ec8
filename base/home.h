#pragma once

#include <string>

namespace topgan {

// The path with a leading ~ or ~user replaced as a shell would, and unchanged if there is no such user.
std::string expand_home(const std::string& path);

}  // namespace topgan
