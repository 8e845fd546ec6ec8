// Only ever to loopback.
#include "io/download.h"

#include <chrono>
#include <utility>

#include "base/typed_path.h"
#include "io/http.h"
#include "tests/support/files.h"
#include "tests/support/io_helpers.h"
#include "tests/support/process.h"

namespace topgan::io {
namespace {

namespace fs = std::filesystem;
using testing::Refuses;

class Download : public ::testing::Test {
 protected:
  Download() {
    setenv("no_proxy", "*", 1);
    setenv("HF_ENDPOINT", "http://127.0.0.1:1", 1);
    setenv("HF_HOME", (scratch / "hub").c_str(), 1);
    for (const char* name : {"HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN"}) unsetenv(name);
    setenv("DNNLIB_CACHE_DIR", (scratch / "python").c_str(), 1);
  }

  auto cached_files() const { return std::distance(fs::directory_iterator(cache / "downloads"), {}); }

  testing::ScratchFolder scratch;
  fs::path cache = scratch / "cache";
};

TEST_F(Download, ReusesWhatThePythonToolsCached) {
  const fs::path file = scratch / "python/downloads/893afcc699dd2c759cf97dd9e0adf008_any name";
  testing::save(file, "model");
  EXPECT_EQ(download("http://127.0.0.1:1/model.pkl", {}), file);
  const fs::path copy = download("http://127.0.0.1:1/model.pkl", cache);
  EXPECT_EQ(copy.parent_path(), cache / "downloads");
  EXPECT_EQ(read_file(copy), "model");
  EXPECT_FALSE(find_download("http://127.0.0.1:1/other.pkl", cache));
}

TEST_F(Download, OfflineSaysWhereToPutTheFile) {
  const std::string url = fmt::format("https://127.0.0.1:{}/a/my+model.pkl?x=1/2", testing::free_port());
  try {
    download(url, cache);
    FAIL();
  } catch (const Error& error) {
    const std::string message = error.what();
    EXPECT_THAT(message, ::testing::AllOf(::testing::HasSubstr(url), ::testing::EndsWith("_my_model.pkl")));
    EXPECT_EQ(cached_files(), 0);
    testing::save(message.substr(message.rfind("\n  ") + 3), "by hand");
  }
  EXPECT_EQ(read_file(download(url, cache)), "by hand");
}

TEST(FileUrl, IsAPathOfThisMachine) {
  EXPECT_EQ(path_of_file_url("file:///my%20models/caf%E9/100%/a%00.pkl"), "/my models/caf\xE9/100%/a%00.pkl");
  EXPECT_EQ(path_of_file_url("FILE://localhost/a.pkl"), "/a.pkl");
  EXPECT_EQ(path_of_file_url("my%20models/a.pkl"), "my%20models/a.pkl");
  EXPECT_THAT([] { path_of_file_url("file://models/a.pkl"); }, Refuses("file:///full/path"));
}

#ifdef TOPGAN_WITH_CURL

class Server {
 public:
  explicit Server(const std::vector<std::string>& certificate = {}) : process_(command(certificate)) {
    const std::string line = process_.wait_for_line("port ");
    address_ = fmt::format("{}://127.0.0.1:{}", certificate.empty() ? "http" : "https",
                           std::stoi(line.substr(line.find(' '))));
  }

  std::string operator/(std::string_view path) const { return fmt::format("{}/{}", address_, path); }
  int requests(std::string_view with = "GET") const { return testing::occurrences(process_.output(), with); }

 private:
  static testing::Command command(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"python3", testing::source_path("tests/io/file_server.py")});
    return {arguments};
  }

  testing::Process process_;
  std::string address_;
};

using DownloadSlow = Download;

const std::string kBody = join(std::vector<std::string>(100'000, "model"), "");

TEST_F(Download, FollowsARedirectShowsProgressAndAsksOnlyOnce) {
  const Server server;
  std::vector<std::pair<int64_t, int64_t>> steps;
  const fs::path path = download(server / "moved", cache, [&](std::string_view, int64_t done, int64_t total) {
    EXPECT_FALSE(find_download(server / "moved", cache));
    steps.emplace_back(done, total);
  });
  EXPECT_TRUE(read_file(path) == kBody);
  ASSERT_GT(steps.size(), 1);
  EXPECT_THAT(steps.back(), ::testing::Pair(500, 500));
  EXPECT_EQ(download(server / "moved", cache), path);
  EXPECT_EQ(server.requests(), 2);
}

TEST_F(Download, RetriesABusyServerAndABrokenConnection) {
  const Server server;
  const fs::path abandoned = unfinished_path(cache / "downloads/other.pkl");
  testing::save(abandoned, "half");
  fs::last_write_time(abandoned, fs::file_time_type::clock::now() - std::chrono::hours(1));
  EXPECT_TRUE(read_file(download(server / "flaky", cache)) == kBody);
  EXPECT_EQ(server.requests(), 3);
  EXPECT_EQ(cached_files(), 1);
}

TEST_F(Download, ContinuesForAsLongAsEachAttemptGetsFurther) {
  const Server server;
  EXPECT_TRUE(read_file(download(server / "to?/file?cut=80001", cache)) == kBody);
  EXPECT_EQ(server.requests("GET /file"), 7);
  EXPECT_EQ(server.requests("/file?cut=80001 range=bytes=480006-"), 1);
  EXPECT_TRUE(read_file(download(server / "file?cut-first=1001&tag=date&part=300000", cache)) == kBody);
  EXPECT_EQ(server.requests("range=bytes=301001-"), 1);
  EXPECT_EQ(cached_files(), 2);
}

TEST_F(Download, ContinuesWhatAnEarlierCallLeft) {
  const Server server;
  const std::string url = server / "file?cut-first=300001&denied=2";
  EXPECT_THAT([&] { download(url, cache); }, Refuses("403", "300 of 500 kB are kept"));
  EXPECT_FALSE(find_download(url, cache));
  for (const fs::directory_entry& file : fs::directory_iterator(cache / "downloads"))
    fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::days(2));
  EXPECT_TRUE(read_file(download(url, cache)) == kBody);
  EXPECT_EQ(server.requests("range=None"), 1);
  EXPECT_EQ(cached_files(), 1);
}

TEST_F(Download, NeverJoinsTwoVersionsOrTheWrongBytes) {
  const Server server;
  const std::string newer = join(std::vector<std::string>(100'000, "newer"), "");
  int files = 0;
  for (const char* habit : {"tag=etag", "tag=date", "tag=weak", "tag=fresh-date", "tag=none",
                            "ignores=if-range", "ignores=if-range&tag=date"}) {
    EXPECT_TRUE(read_file(download(server / "file?cut-first=1001&changes&" + habit, cache)) == newer)
        << habit;
    EXPECT_EQ(cached_files(), ++files) << habit;
  }
  EXPECT_TRUE(read_file(download(server / "latest", cache)) == newer);
  for (const char* habit : {"ignores=range", "shifts", "no-ranges"}) {
    EXPECT_TRUE(read_file(download(server / "file?cut-first=1001&" + habit, cache)) == kBody) << habit;
  }
}

TEST_F(DownloadSlow, GivesUpOnAServerThatNeverGetsFurther) {
  const Server server;
  EXPECT_THAT([&] { download(server / "file?cut=1001&ignores=range", cache); },
              testing::FailsForNow("Cannot download"));
  EXPECT_EQ(server.requests(), 5);
}

TEST_F(Download, OneThatOvertakesAnotherOfTheSameFileHarmsNeither) {
  const Server server;
  bool overtaken = false;
  const fs::path path = download(server / "file", cache, [&](std::string_view, int64_t, int64_t) {
    if (std::exchange(overtaken, true)) return;
    EXPECT_TRUE(read_file(download(server / "file", cache)) == kBody);
  });
  EXPECT_TRUE(read_file(path) == kBody);
  EXPECT_EQ(server.requests("range=bytes="), 1);
  EXPECT_EQ(cached_files(), 1);
}

TEST_F(DownloadSlow, WaitsAsLongAsRetryAfterAsksWithinALimit) {
  const Server server;
  for (const char* wait : {"2", "date"}) {
    const auto start = std::chrono::steady_clock::now();
    bool said_so = false;
    download(server / "file?busy=" + wait, cache,
             [&](std::string_view task, int64_t, int64_t) { said_so |= task.starts_with("Waiting"); });
    EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::seconds(2)) << wait;
    EXPECT_TRUE(said_so) << wait;
  }
  EXPECT_THAT([&] { download(server / "file?busy=3600", cache); }, Refuses("3600 s", "limit of 300 s"));
  EXPECT_EQ(server.requests(), 5);
}

TEST_F(Download, WaitsForTheRateLimitThatIsUsedUp) {
  const Server server;
  int64_t asked = 0;
  download(server / "file?limited=1", cache, [&](std::string_view task, int64_t, int64_t total) {
    if (task.starts_with("Waiting")) asked = total;
  });
  EXPECT_EQ(asked, 1);
  EXPECT_THAT([&] { download(server / "file?limited=3600", cache); }, Refuses("3600 s", "limit of 300 s"));
  EXPECT_EQ(server.requests(), 3);
}

TEST_F(Download, TakesTheTokenOfALoginUnlessAVariableSaysOtherwise) {
  const Server hub;
  const Server other;
  setenv("HF_ENDPOINT", (hub / "").c_str(), 1);
  testing::save(scratch / "hub/token", "hf_login\n");
  download(hub / "file?private", cache);
  download(other / "file", cache);
  EXPECT_EQ(other.requests("auth=None"), 1);
  EXPECT_THAT([&] { download(hub / "file?denied=1", cache); }, Refuses("hub/token holds a valid token"));
  EXPECT_EQ(hub.requests("auth=Bearer hf_login\n"), 2);

  testing::save(scratch / "elsewhere", "hf_moved");
  setenv("HF_TOKEN_PATH", (scratch / "elsewhere").c_str(), 1);
  download(hub / "second", cache);
  EXPECT_EQ(hub.requests("auth=Bearer hf_moved\n"), 1);
  setenv("HF_TOKEN", "hf_variable", 1);
  download(hub / "third", cache);
  EXPECT_EQ(hub.requests("auth=Bearer hf_variable\n"), 1);
  setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", 1);
  EXPECT_THAT([&] { download(hub / "fourth?private", cache); }, Refuses("401", "No token was sent"));
}

TEST_F(Download, SendsTheTokenToTheHubAlone) {
  const Server hub;
  const Server other;
  setenv("HF_ENDPOINT", (hub / "").c_str(), 1);
  EXPECT_THAT([&] { download(hub / "file?private", cache); }, Refuses("401", "set HF_TOKEN"));
  setenv("HF_TOKEN", "hf_secret\n", 1);
  download(hub / "to?/file?private", cache);
  EXPECT_EQ(hub.requests("auth=Bearer hf_secret\n"), 2);

  // To another port, and from there back to the hub.
  download(other / "file", cache);
  for (const std::string& target : {other / "file", other / "to?" + hub / "file"})
    download(hub / "to?" + target, cache);
  EXPECT_EQ(other.requests("auth=None"), other.requests());
  EXPECT_EQ(hub.requests("hf_secret"), 2 + 2);
  for (const char* url :
       {"https://hub.test.other.test/", "https://hub.test@other.test/", "http://hub.test:443/"})
    EXPECT_FALSE(is_same_origin("https://hub.test", url)) << url;
  EXPECT_TRUE(is_same_origin("https://hub.test", "https://HUB.test:443/file"));

  const auto keeps_it_secret = ::testing::Not(Refuses("hf_secret"));
  const std::string url = hub / "file?cut-first=1001&denied=2";
  EXPECT_THAT([&] { download(url, cache); }, Refuses("Check that HF_TOKEN"));
  EXPECT_THAT([&] { download(hub / "file?denied=1", cache); }, keeps_it_secret);
  for (const fs::directory_entry& file : fs::directory_iterator(cache / "downloads"))
    EXPECT_EQ((file.path().string() + read_file(file)).find("hf_secret"), std::string::npos);
}

TEST_F(Download, KeepsAnAddressesPasswordWithinItsOrigin) {
  const Server server;
  const Server other;
  const std::string with_password =
      "http://me:secret@" + (server / "").substr(std::string_view("http://").size());
  EXPECT_TRUE(read_file(download(with_password + "to?" + server / "file?private", cache)) == kBody);
  EXPECT_THAT([&] { download(with_password + "to?" + other / "file?private", cache); }, Refuses("401"));
}

TEST_F(Download, NeitherRetriesNorCachesAMissingFileOrAPage) {
  const Server server;
  EXPECT_THAT([&] { download(server / "missing", cache); }, Refuses("404"));
  EXPECT_THAT([&] { download(server / "page", cache); }, Refuses("web page"));
  EXPECT_EQ(server.requests(), 2);
  EXPECT_EQ(cached_files(), 0);
}

TEST_F(Download, ChecksTheCertificateAndStaysOnHttps) {
  const std::string certificate = scratch / "certificate.pem";
  const std::string key = scratch / "key.pem";
  const testing::Outcome made =
      testing::run({{"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
                     "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key}});
  ASSERT_EQ(made.status, 0) << made.output;
  const Server server({certificate, key});
  unsetenv("CURL_CA_BUNDLE");
  EXPECT_THAT([&] { download(server / "moved", cache); }, Refuses("certificate"));
  setenv("CURL_CA_BUNDLE", certificate.c_str(), 1);
  EXPECT_TRUE(read_file(download(server / "moved", cache)) == kBody);
  const Server plain;
  EXPECT_THAT([&] { download(server / "to?" + plain / "file", cache); }, Refuses("\"http\""));
  EXPECT_THAT([&] { download(plain / "to?file://" + key, cache); }, Refuses("\"file\""));
  EXPECT_THAT([&] { download(plain / "circle", cache); }, Refuses("limit of 10 redirects"));
}

#endif

}  // namespace
}  // namespace topgan::io
