// The files of web/, which the build embeds. No request leads to any other.
#pragma once

#include <string_view>
#include <vector>

namespace topgan::tools {

struct WebFile {
  std::string_view path, type, text;
};

const std::vector<WebFile>& web_files();

}  // namespace topgan::tools
