#include "training/run/run_folder.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>

#include "io/files.h"
#include "io/json.h"
#include "networks/weights/snapshot.h"
#include "training/run/saved_state.h"

namespace topgan::training {
namespace {

namespace fs = std::filesystem;

// None for a folder that is missing or can't be read.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code ignored;
  return {fs::directory_iterator(folder, ignored), fs::directory_iterator()};
}

std::string kimg_label(int64_t images) { return formatted("%06ld.%03ld", images / 1000, images % 1000); }

std::optional<uint32_t> run_number(const fs::path& folder) {
  const std::string name = folder.filename().string();
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  if (error != std::errc() || *end != '-') return std::nullopt;
  return number;
}

}  // namespace

std::vector<RunFolder> RunFolder::list(const fs::path& outdir) {
  std::vector<RunFolder> folders;
  for (const fs::path& entry : entries_of(outdir)) {
    std::error_code ignored;
    if (run_number(entry) && fs::is_directory(entry, ignored)) folders.emplace_back(entry);
  }
  std::ranges::sort(folders, std::greater(), [](const RunFolder& folder) {
    return std::pair(run_number(folder.path_), folder.path_);
  });
  return folders;
}

RunFolder RunFolder::create(const fs::path& outdir, const std::string& description) {
  const auto numbered = [&](int64_t number) {
    return outdir / concat(formatted("%05ld-", number), description);
  };
  int64_t number = 0;
  if (const std::vector<RunFolder> earlier = list(outdir); !earlier.empty()) {
    const RunFolder& last = earlier.front();
    number = run_number(last.path_).value_or(0);
    // A run that was killed before it wrote anything leaves its folder to the next try.
    const auto is_hidden = [](const fs::path& entry) { return entry.filename().string().starts_with('.'); };
    if (last.path_ == numbered(number) && std::ranges::all_of(entries_of(last.path_), is_hidden)) return last;
    ++number;
  }
  for (;; ++number) {
    std::error_code error;
    if (fs::create_directory(numbered(number), error)) return RunFolder(numbered(number));
    if (error && error != std::errc::file_exists) throw io::WriteError(numbered(number), error.message());
  }
}

fs::path RunFolder::scores_path(const std::string& metric) const {
  return path_ / concat(kScoresPrefix, metric, ".jsonl");
}

fs::path RunFolder::grid_path(int64_t images_seen) const {
  return path_ / concat(kFakesPrefix, kimg_label(images_seen), ".png");
}

fs::path RunFolder::snapshot_path(int64_t images_seen) const {
  return path_ / concat(kSnapshotPrefix, kimg_label(images_seen), ".safetensors");
}

std::vector<SnapshotFile> RunFolder::snapshots() const {
  std::vector<SnapshotFile> files;
  for (const fs::path& entry : entries_of(path_)) {
    std::string digits = entry.filename().string();
    std::erase_if(digits, [](char letter) { return letter < '0' || letter > '9'; });
    int64_t images = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), images);
    if (entry == snapshot_path(images)) files.push_back({entry, images});
  }
  std::ranges::sort(files, std::greater(), &SnapshotFile::images_seen);
  return files;
}

std::vector<fs::path> RunFolder::score_files() const {
  std::vector<fs::path> files = entries_of(path_);
  std::erase_if(files, [](const fs::path& file) {
    return !file.filename().string().starts_with(kScoresPrefix) || file.extension() != ".jsonl";
  });
  return files;
}

std::optional<Settings> RunFolder::read_settings() const {
  try {
    return io::parse_json(io::read_file(settings_path()), settings_path().string()).get<Settings>();
  } catch (const std::exception&) {
    for (const SnapshotFile& snapshot : snapshots()) {
      try {
        return read_saved_state(networks::read_snapshot_metadata(snapshot.path), snapshot.path.string())
            .settings;
      } catch (const UserError&) {
        continue;
      }
    }
    return std::nullopt;
  }
}

void RunFolder::write_settings(const Settings& settings) const {
  io::write_file(settings_path(), io::json_text(settings, 2) + "\n");
}

void RunFolder::remove_unfinished_files() const {
  for (const fs::path& entry : entries_of(path_)) {
    const std::string name = entry.filename().string();
    std::error_code ignored;
    if (name.starts_with('.') && name.ends_with(io::kUnfinishedSuffix)) fs::remove(entry, ignored);
  }
}

}  // namespace topgan::training
