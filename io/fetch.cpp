#include "io/fetch.h"

#include <thread>

#include "io/files.h"
#include "io/http.h"
#include "io/partial_download.h"

namespace topgan::io {
namespace {

using Kind = HttpError::Kind;

void wait_as_asked(const HttpError& error, const Progress& progress) {
  constexpr auto kTask = "Waiting, as the server asks (s)";
  const int64_t seconds = error.retry_after.count();
  if (error.retry_after > kLongestRetryAfter) {
    throw HttpError(
        Kind::kFinal,
        fmt::format(
            "the server is busy and asks for a wait of {} s, which is past the limit of {} s; try again then",
            seconds, kLongestRetryAfter.count()));
  }
  for (int64_t waited = 0; waited < seconds; ++waited) {
    if (progress) progress(kTask, waited, seconds);
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  if (progress) progress(kTask, seconds, seconds);
}

// The count of attempts starts again whenever one has kept more bytes than any before it.
void with_retries(const std::function<void()>& try_once, const std::function<int64_t()>& bytes_kept,
                  const Progress& progress) {
  constexpr int kAttempts = 5;
  constexpr int kAttemptsWithoutAnswer = 2;  // An offline machine should hear so quickly.
  constexpr std::chrono::milliseconds kFirstPause(250);
  bool answered = false;
  int64_t most_kept = bytes_kept();
  for (int attempt = 1;; ++attempt) {
    try {
      return try_once();
    } catch (const HttpError& error) {
      answered |= error.kind != Kind::kUnreachable;
      if (const int64_t kept = bytes_kept(); kept > most_kept) {
        most_kept = kept;
        attempt = 1;
      }
      if (error.kind == Kind::kFinal || attempt >= (answered ? kAttempts : kAttemptsWithoutAnswer)) throw;
      if (error.retry_after.count() > 0) wait_as_asked(error, progress);
    }
    std::this_thread::sleep_for(kFirstPause * (1 << (attempt - 1)));
  }
}

}  // namespace

void fetch_file(const std::string& url, const std::string& token, const std::filesystem::path& path,
                const Progress& progress) {
  make_folders(path.parent_path());
  remove_abandoned_downloads(path.parent_path());
  PartialDownload file(url, path);
  const auto show = [&](int64_t total) {
    if (progress) progress("Downloading (kB)", file.position() / 1000, total / 1000);
  };
  const HttpReceiver receiver{
      .begin = [&](const FileVersion& version, int64_t offset) { file.begin(version, offset); },
      .write =
          [&](std::string_view bytes) {
            file.write(bytes);
            show(file.version().length);
          }};
  const auto try_once = [&] {
    try {
      http_get({url, token, file.resume_offset(), file.version()}, receiver);
    } catch (const HttpError& error) {
      if (error.kind == Kind::kCannotResume) file.discard();
      throw;
    }
  };
  try {
    with_retries(try_once, [&] { return file.resume_offset(); }, progress);
  } catch (const WriteError&) {
    file.discard();  // A hidden file would keep the disk full.
    throw;
  } catch (const HttpError& error) {
    if (file.resume_offset() == 0) throw;
    throw HttpError(
        error.kind,
        fmt::format("{}. The first {} of {} kB are kept, and the same command continues from there",
                    error.what(), file.resume_offset() / 1000, file.version().length / 1000),
        error.status);
  }
  if (file.version().length == 0) show(file.position());
  file.commit();
}

std::string fetch_text(const std::string& url, const std::string& token, const Progress& progress) {
  std::string text;
  const auto add = [&](std::string_view bytes) {
    if (text.append(bytes).size() > kMaxFetchedTextBytes) {
      throw HttpError(Kind::kFinal,
                      fmt::format("the answer is past the limit of {} MiB", kMaxFetchedTextBytes >> 20));
    }
  };
  const HttpReceiver receiver{.begin = [&](const FileVersion&, int64_t) { text.clear(); }, .write = add};
  with_retries([&] { http_get({url, token}, receiver); }, [] { return 0; }, progress);
  return text;
}

}  // namespace topgan::io
