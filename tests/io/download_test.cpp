// Only ever to loopback.
#include "io/download.h"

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
  const std::string url = concat("https://127.0.0.1:", testing::free_port(), "/a/my+model.pkl?x=1/2");
  try {
    download(url, cache);
    FAIL();
  } catch (const UserError& error) {
    const std::string message = error.what();
    EXPECT_THAT(message, ::testing::AllOf(::testing::HasSubstr(url), ::testing::EndsWith("_my_model.pkl")));
    EXPECT_EQ(cached_files(), 0);
    testing::save(message.substr(message.rfind("\n  ") + 3), "by hand");
  }
  EXPECT_EQ(read_file(download(url, cache)), "by hand");
}

#ifdef TOPGAN_WITH_CURL

class Server {
 public:
  explicit Server(const std::vector<std::string>& certificate = {}) : process_(command(certificate)) {
    const std::string line = process_.wait_for_line("port ");
    address_ = concat(certificate.empty() ? "http" : "https",
                      "://127.0.0.1:", std::stoi(line.substr(line.find(' '))));
  }

  std::string operator/(std::string_view path) const { return concat(address_, "/", path); }
  int requests() const { return testing::occurrences(process_.output(), "GET"); }

 private:
  static testing::Command command(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"python3", testing::source_path("tests/io/file_server.py")});
    return {arguments};
  }

  testing::Process process_;
  std::string address_;
};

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
  EXPECT_THAT([&] { download(server / "downgrade", cache); }, Refuses("\"http\""));
}

#endif

}  // namespace
}  // namespace topgan::io
