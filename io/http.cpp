#include "io/http.h"

#ifdef TOPGAN_WITH_CURL

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <regex>

#include "io/files.h"
#include "io/hash.h"

namespace topgan::io {
namespace {

using Kind = HttpError::Kind;

constexpr long kConnectSeconds = 10;
constexpr long kStallSeconds = 30;
constexpr int kMaxRedirects = 10;
constexpr size_t kLongestRateLimit = 1000;  // std::regex takes stack for each character.
constexpr long kWhole = 200;
constexpr long kPart = 206;
constexpr std::array<long, 6> kRangeRefusals = {400, 405, 406, 412, 416, 501};

using Url = std::unique_ptr<CURLU, decltype(&curl_url_cleanup)>;

// Without parts if the text is no URL.
Url parse_url(const std::string& text) {
  Url url(curl_url(), curl_url_cleanup);
  curl_url_set(url.get(), CURLUPART_URL, text.c_str(), CURLU_NON_SUPPORT_SCHEME);
  return url;
}

std::string part_of(const Url& url, CURLUPart part, unsigned int flags = 0) {
  char* text = nullptr;
  curl_url_get(url.get(), part, &text, flags);
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text != nullptr ? text : "";
}

// In lower case.
std::string part_of_url(const std::string& url, CURLUPart part) {
  return lower_case(part_of(parse_url(url), part, CURLU_DEFAULT_PORT));
}

// Without the query, which in a signed address differs each time.
std::string resource_of(const std::string& url) { return digest_of(url.substr(0, url.find('?'))).hex(); }

std::string with_credentials_of(const std::string& source, const std::string& target) {
  const Url url = parse_url(target);
  if (!part_of(url, CURLUPART_USER).empty()) return target;
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD}) {
    if (const std::string text = part_of(parse_url(source), part); !text.empty())
      curl_url_set(url.get(), part, text.c_str(), 0);
  }
  return part_of(url, CURLUPART_URL);
}

Kind kind_of(CURLcode code, long status, bool asks_for_range) {
  switch (code) {
    case CURLE_HTTP_RETURNED_ERROR:
      if (asks_for_range && std::ranges::count(kRangeRefusals, status) > 0) return Kind::kCannotResume;
      return status >= 500 || status == 408 || status == 429 ? Kind::kPassing : Kind::kFinal;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
      return status == 0 ? Kind::kUnreachable : Kind::kPassing;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return Kind::kFinal;
    default:
      return Kind::kPassing;
  }
}

// One request and its response.
class Exchange {
 public:
  Exchange(const HttpRequest& request, const HttpReceiver& receiver)
      : request_(request), receiver_(receiver) {
    if (!curl_) throw HttpError(Kind::kFinal, "libcurl could not start");
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_USERAGENT, "topgan");
    set(CURLOPT_HEADERFUNCTION, pass_on<&Exchange::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, pass_on<&Exchange::take_body>);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_ERRORBUFFER, detail_.data());
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, kStallSeconds);
    // The curl command reads this variable, but the library does not.
    const std::filesystem::path authorities = path_from_environment("CURL_CA_BUNDLE", {});
    if (!authorities.empty()) set(CURLOPT_CAINFO, authorities.c_str());
    if (!request.token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
    }
    if (request.offset > 0) {
      // Unlike CURLOPT_RESUME_FROM, this accepts the whole file as an answer.
      set(CURLOPT_RANGE, fmt::format("{}-", request.offset).c_str());
      condition_.reset(
          curl_slist_append(nullptr, fmt::format("If-Range: {}", request.version.validator).c_str()));
      set(CURLOPT_HTTPHEADER, condition_.get());
    }
  }

  // Returns where a redirect leads, or nothing once the file has been received.
  std::optional<std::string> perform() {
    const CURLcode code = curl_easy_perform(curl_.get());
    if (failure_) std::rethrow_exception(failure_);
    if (code != CURLE_OK) {
      throw HttpError(kind_of(code, status(), request_.offset > 0),
                      detail_[0] != 0 ? detail_.data() : curl_easy_strerror(code), status(),
                      wait_asked_for());
    }
    if (const char* target = info<char*>(CURLINFO_REDIRECT_URL)) return target;
    if (!position_)
      throw HttpError(Kind::kFinal, fmt::format("the server sent no file, with status {}", status()));
    if (status() == kPart && *position_ != request_.version.length) {
      throw HttpError(*position_ < request_.version.length ? Kind::kPassing : Kind::kCannotResume,
                      "the server sent another part of the file than its rest");
    }
    return std::nullopt;
  }

 private:
  void set(CURLoption option, auto value) { curl_easy_setopt(curl_.get(), option, value); }

  template <class Value>
  Value info(CURLINFO what) const {
    Value value{};
    curl_easy_getinfo(curl_.get(), what, &value);
    return value;
  }

  long status() const { return info<long>(CURLINFO_RESPONSE_CODE); }

  // The Hugging Face hub says it as `RateLimit: "api";r=0;t=55`: no request remains for 55 s.
  std::chrono::seconds wait_asked_for() {
    curl_off_t seconds = info<curl_off_t>(CURLINFO_RETRY_AFTER);
    const std::regex used_up(R"(; *r=0 *; *t=(\d{1,9}))");
    const std::string limits = headers_["ratelimit"].substr(0, kLongestRateLimit);
    if (std::smatch match; seconds == 0 && std::regex_search(limits, match, used_up)) {
      seconds = std::stol(match[1]);
    }
    return std::chrono::seconds(seconds);
  }

  // An exception may not pass through libcurl.
  template <void (Exchange::*Take)(std::string_view)>
  static size_t pass_on(char* bytes, size_t /*one*/, size_t count, void* user) {
    auto& exchange = *static_cast<Exchange*>(user);
    try {
      (exchange.*Take)({bytes, count});
      return count;
    } catch (...) {
      exchange.failure_ = std::current_exception();
      return 0;
    }
  }

  // curl_easy_header is newer than Ubuntu 22.04.
  void take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) headers_.clear();  // Those were a proxy's.
    line = line.substr(0, line.find_last_not_of(" \t\r\n") + 1);
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) return;
    headers_[lower_case(line.substr(0, colon))] =
        line.substr(std::min(line.find_first_not_of(" \t", colon + 1), line.size()));
  }

  void take_body(std::string_view bytes) {
    if (bytes.empty() || (status() != kWhole && status() != kPart)) return;
    if (!position_) status() == kPart ? begin_rest() : begin_whole(bytes);
    receiver_.write(bytes);
    *position_ += std::ssize(bytes);
  }

  void begin_whole(std::string_view first_bytes) {
    // A login or consent page comes with status 200, and would stay in the cache for good.
    if (headers_["content-type"].starts_with("text/html") && first_bytes.find_first_of("<\r\n \xEF") == 0) {
      throw HttpError(Kind::kFinal, "the address gives a web page, not a file");
    }
    const int64_t length = std::max<int64_t>(info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T), 0);
    receiver_.begin({strong_validator(), length, resource_of(request_.url)}, 0);
    position_ = 0;
  }

  // Some servers honour Range and ignore If-Range, so the answer is checked too.
  void begin_rest() {
    const auto& [validator, length, resource] = request_.version;
    const std::string& current = headers_[validator.starts_with('"') ? "etag" : "last-modified"];
    const std::string& range = headers_["content-range"];
    if (request_.offset == 0 || current != validator || !range.ends_with(fmt::format("/{}", length)) ||
        !range.starts_with(fmt::format("bytes {}-", request_.offset))) {
      throw HttpError(Kind::kCannotResume, "the server sent a part of the file that does not fit");
    }
    receiver_.begin(request_.version, request_.offset);
    position_ = request_.offset;
  }

  // RFC 9110, 13.1.5: no weak ETag, and no date within whose second the file may have changed again.
  std::string strong_validator() {
    if (const std::string& tag = headers_["etag"]; !tag.empty()) return tag.starts_with('"') ? tag : "";
    const time_t modified = curl_getdate(headers_["last-modified"].c_str(), nullptr);
    const bool is_settled = modified >= 0 && modified < curl_getdate(headers_["date"].c_str(), nullptr);
    return is_settled ? headers_["last-modified"] : "";
  }

  const HttpRequest& request_;
  const HttpReceiver& receiver_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> condition_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
  std::map<std::string, std::string> headers_;  // By their names in lower case.
  std::optional<int64_t> position_;             // In the file, once its bytes have begun.
  std::exception_ptr failure_;
};

}  // namespace

// Redirects are followed here, because libcurl before 7.83 sends a token on to another port or scheme.
void http_get(const HttpRequest& request, const HttpReceiver& receiver) {
  HttpRequest next = request;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    next.offset = resource_of(next.url) == request.version.resource ? request.offset : 0;
    const std::optional<std::string> target = Exchange(next, receiver).perform();
    if (!target) return;
    const std::string scheme = part_of_url(*target, CURLUPART_SCHEME);
    if (scheme != "https" && scheme != part_of_url(next.url, CURLUPART_SCHEME)) {
      throw HttpError(Kind::kFinal, fmt::format("a redirect leads to the unsafe protocol \"{}\"", scheme));
    }
    const bool stays = is_same_origin(next.url, *target);
    if (!stays) next.token.clear();
    next.url = stays ? with_credentials_of(next.url, *target) : *target;
  }
  throw HttpError(Kind::kFinal, fmt::format("it is past the limit of {} redirects", kMaxRedirects));
}

bool is_same_origin(const std::string& first, const std::string& second) {
  return std::ranges::all_of(std::array{CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT},
                             [&](CURLUPart part) {
                               const std::string text = part_of_url(first, part);
                               return !text.empty() && text == part_of_url(second, part);
                             });
}

}  // namespace topgan::io

#else

void topgan::io::http_get(const HttpRequest& /*request*/, const HttpReceiver& /*receiver*/) {
  throw HttpError(HttpError::Kind::kFinal, "this build has no libcurl");
}

bool topgan::io::is_same_origin(const std::string& /*first*/, const std::string& /*second*/) { return false; }

#endif
