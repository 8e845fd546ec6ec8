#include "io/http.h"

#ifdef TOPGAN_WITH_CURL

#include <curl/curl.h>

#include <array>
#include <memory>

#include "io/files.h"

namespace topgan::io {
namespace {

using Kind = HttpError::Kind;

constexpr long kConnectSeconds = 10;
constexpr long kStallSeconds = 30;
constexpr long kMaxRedirects = 10;
constexpr std::string_view kTask = "Downloading (kB)";

struct Transfer {
  CURL* curl;
  const std::function<void(std::string_view)>& write;
  const Progress& progress;
  int64_t received = 0;
  bool length_known = false;
  std::exception_ptr failure;

  void receive(std::string_view bytes) {
    // A login or consent page comes with status 200, and would stay in the cache for good.
    const char* type = nullptr;
    curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
    if (received == 0 && type != nullptr && std::string_view(type).starts_with("text/html") &&
        bytes.find_first_of("<\r\n \xEF") == 0) {
      throw HttpError(Kind::kFinal, "the address gives a web page, not a file");
    }
    write(bytes);
    received += std::ssize(bytes);
    curl_off_t total = 0;
    curl_easy_getinfo(curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &total);
    if (progress) progress(kTask, received / 1000, std::max<int64_t>(total, 0) / 1000);
    length_known = total >= 0;
  }
};

size_t on_data(char* bytes, size_t /*one*/, size_t count, void* user) {
  auto& transfer = *static_cast<Transfer*>(user);
  try {
    transfer.receive({bytes, count});
    return count;
  } catch (...) {
    transfer.failure = std::current_exception();
    return 0;
  }
}

// A redirect may not lead from HTTPS to HTTP, or to any other protocol.
void restrict_redirects(CURL* curl, bool secure) {
#if CURL_AT_LEAST_VERSION(7, 85, 0)
  curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, secure ? "https" : "http,https");
#else
  curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS,
                   long{secure ? CURLPROTO_HTTPS : CURLPROTO_HTTP | CURLPROTO_HTTPS});
#endif
}

Kind kind_of(CURLcode code, long status) {
  switch (code) {
    case CURLE_HTTP_RETURNED_ERROR:
      return status >= 500 || status == 408 || status == 429 ? Kind::kPassing : Kind::kFinal;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
      return status == 0 ? Kind::kUnreachable : Kind::kPassing;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_TOO_MANY_REDIRECTS:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return Kind::kFinal;
    default:
      return Kind::kPassing;
  }
}

}  // namespace

void http_get(const std::string& url, const std::function<void(std::string_view)>& write,
              const Progress& progress) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(), curl_easy_cleanup);
  CURL* const curl = handle.get();
  if (curl == nullptr) throw HttpError(Kind::kFinal, "libcurl could not start");
  Transfer transfer{curl, write, progress};
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "topgan");
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, kMaxRedirects);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  restrict_redirects(curl, url.starts_with("https"));
  // The curl command reads this variable, but the library does not.
  const std::filesystem::path authorities = path_from_environment("CURL_CA_BUNDLE", {});
  if (!authorities.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, authorities.c_str());

  const CURLcode code = curl_easy_perform(curl);
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (code != CURLE_OK)
    throw HttpError(kind_of(code, status), detail[0] != 0 ? detail.data() : curl_easy_strerror(code));
  if (status != 200 || transfer.received == 0)
    throw HttpError(Kind::kFinal, concat("the server sent no file, with status ", status));
  if (progress && !transfer.length_known) progress(kTask, transfer.received / 1000, transfer.received / 1000);
}

}  // namespace topgan::io

#else

void topgan::io::http_get(const std::string& /*url*/, const std::function<void(std::string_view)>& /*write*/,
                          const Progress& /*progress*/) {
  throw HttpError(HttpError::Kind::kFinal, "this build has no libcurl");
}

#endif
