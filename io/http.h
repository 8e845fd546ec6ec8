#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>

namespace topgan::io {

struct HttpError : std::runtime_error {
  enum class Kind : uint8_t {
    kUnreachable,   // No server answered.
    kPassing,       // A broken connection or a busy server.
    kCannotResume,  // The server's answer to a range does not continue the bytes at hand.
    kFinal,
  };

  HttpError(Kind error_kind, const std::string& reason, long http_status = 0, std::chrono::seconds wait = {})
      : std::runtime_error(reason), kind(error_kind), status(http_status), retry_after(wait) {}

  bool is_transient() const { return kind != Kind::kFinal; }

  Kind kind;
  long status;
  std::chrono::seconds retry_after;  // How long the server asks to be left alone.
};

// What tells one version of a file from another.
struct FileVersion {
  std::string validator;  // A strong ETag or a date, as If-Range takes them. Empty if the server gave none.
  int64_t length = 0;     // Of the whole file, or 0 if that is unknown.
  std::string resource;  // A digest of the address that redirects ended at. A validator holds for that alone.

  bool is_known() const { return !validator.empty() && length > 0; }
  bool operator==(const FileVersion&) const = default;
};

struct HttpRequest {
  std::string url;
  std::string token;  // A bearer token. It does not follow a redirect to another scheme, host or port.

  // To ask only for the bytes from `offset` on, if the file still has this version.
  int64_t offset = 0;
  FileVersion version;
};

struct HttpReceiver {
  // Called before the first bytes, with their place in the file: the request's offset, or 0.
  std::function<void(const FileVersion& version, int64_t offset)> begin;
  std::function<void(std::string_view bytes)> write;
};

// One attempt at a file, which has been received to its end if this returns. A web page in its place is an
// HttpError, as is every call in a build without libcurl.
void http_get(const HttpRequest& request, const HttpReceiver& receiver);

// Whether two URLs have one scheme, host and port.
bool is_same_origin(const std::string& first, const std::string& second);

}  // namespace topgan::io
