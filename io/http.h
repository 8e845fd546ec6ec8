#pragma once

#include <stdexcept>
#include <string>

#include "io/progress.h"

namespace topgan::io {

struct HttpError : std::runtime_error {
  enum class Kind : uint8_t {
    kUnreachable,  // No server answered.
    kPassing,      // A broken connection or a busy server.
    kFinal,
  };

  HttpError(Kind error_kind, const std::string& reason) : std::runtime_error(reason), kind(error_kind) {}

  Kind kind;
};

// One attempt at a file, whose bytes go to `write` as they come. A web page in its place is an HttpError, as
// is every call in a build without libcurl.
void http_get(const std::string& url, const std::function<void(std::string_view)>& write,
              const Progress& progress);

}  // namespace topgan::io
