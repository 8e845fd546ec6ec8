// Paths as people type and paste them.
#pragma once

#include <string>

namespace topgan {

// The path with a leading ~ or ~user replaced as a shell would, and unchanged if there is no such user.
std::string expand_home(const std::string& path);

// The path that a file:// URL stands for. Any other text is returned as it is. Throws UserError.
std::string path_of_file_url(const std::string& text);

}  // namespace topgan
