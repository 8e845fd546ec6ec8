#include "io/fetch.h"

#include <thread>

#include "io/files.h"
#include "io/http.h"

namespace topgan::io {
namespace {

namespace fs = std::filesystem;

// What interrupted downloads left. One that is still going writes far more often than this.
void remove_abandoned(const fs::path& folder) {
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::minutes(10);
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == kUnfinishedSuffix && entry.last_write_time(ignored) < long_ago)
      fs::remove(entry, ignored);
  }
}

void with_retries(const std::function<void()>& try_once) {
  constexpr int kAttempts = 5;
  constexpr int kAttemptsWithoutAnswer = 2;  // An offline machine should hear so quickly.
  constexpr std::chrono::milliseconds kFirstPause(250);
  bool answered = false;
  for (int attempt = 1;; ++attempt) {
    try {
      return try_once();
    } catch (const HttpError& error) {
      answered |= error.kind != HttpError::Kind::kUnreachable;
      if (error.kind == HttpError::Kind::kFinal || attempt >= (answered ? kAttempts : kAttemptsWithoutAnswer))
        throw;
    }
    std::this_thread::sleep_for(kFirstPause * (1 << (attempt - 1)));
  }
}

}  // namespace

void fetch_file(const std::string& url, const fs::path& path, const Progress& progress) {
  make_folders(path.parent_path());
  remove_abandoned(path.parent_path());
  with_retries([&] {
    AtomicFile file(path);
    http_get(url, [&](std::string_view bytes) { file.write(bytes); }, progress);
    file.commit();
  });
}

std::string fetch_text(const std::string& url) {
  std::string text;
  const auto add = [&](std::string_view bytes) {
    if (text.append(bytes).size() > kMaxFetchedTextBytes) {
      throw HttpError(HttpError::Kind::kFinal,
                      concat("the answer is past the limit of ", kMaxFetchedTextBytes >> 20, " MiB"));
    }
  };
  with_retries([&] {
    text.clear();
    http_get(url, add, {});
  });
  return text;
}

}  // namespace topgan::io
