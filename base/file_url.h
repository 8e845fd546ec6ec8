#pragma once

#include <string>

namespace topgan {

// The path that a file:// URL stands for. Any other text is returned as it is. Throws UserError.
std::string path_of_file_url(const std::string& text);

}  // namespace topgan
