#include "data/labels/picture_finder.h"

#include <algorithm>

#include "base/unicode.h"

namespace topgan::data {
namespace {

namespace fs = std::filesystem;

void enter(std::unordered_map<std::string, Match>& index, std::string_view key, const Match& match) {
  Match& known = index.try_emplace(std::string(key), match).first->second;
  if (known.picture != match.picture && !known.rival) known.rival = match.picture;
}

std::string_view without_extension(std::string_view name) {
  const size_t dot = name.find_last_of("./");
  return dot != std::string_view::npos && name[dot] == '.' ? name.substr(0, dot) : name;
}

}  // namespace

std::string_view shared_folder(std::span<const std::string_view> names) {
  std::string_view shared = names.empty() ? "" : folder_of(names.front());
  for (const std::string_view name : names) {
    shared = folder_of({shared.begin(), std::ranges::mismatch(shared, name).in1});
  }
  return shared;
}

std::string normal_path(std::string written) {
  std::ranges::replace(written, '\\', '/');
  return fs::path(std::move(written)).lexically_normal();
}

PictureFinder::PictureFinder(std::span<const std::string_view> names, const fs::path& set) : names_(names) {
  const std::string_view shared = shared_folder(names);
  tops_ = {"", std::string(shared.substr(0, shared.find('/') + 1)), std::string(shared)};
  tops_.erase(std::unique(tops_.begin(), tops_.end()), tops_.end());

  // photos/a.png and D:\work\photos\a.png both mean a.png of a set that is called photos or photos.zip.
  std::error_code ignored;
  const fs::path folder = (fs::absolute(set, ignored) / "").lexically_normal().parent_path();
  routes_ = {'/' + to_nfc(folder.filename().native()) + '/'};
  if (folder.has_extension()) routes_.push_back('/' + to_nfc(folder.stem().native()) + '/');

  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0 && names[i] == names[i - 1]) continue;
    if (const std::string composed = to_nfc(names[i]); composed != names[i]) enter(composed_, composed, {i});
  }
}

std::optional<Match> PictureFinder::find_exact(std::string_view name) const {
  const auto found = std::ranges::lower_bound(names_, name);
  if (found == names_.end() || *found != name) return {};
  return Match{static_cast<size_t>(found - names_.begin())};
}

std::optional<Match> PictureFinder::find(std::string_view written, std::string_view folder) const {
  const std::vector<std::string> paths = readings(normal_path(std::string(written)), folder);
  for (const std::string& path : paths) {
    if (const auto match = find_exact(path)) return match;
    const std::string composed = to_nfc(path);
    if (const auto match = find_exact(composed)) return match;
    if (const auto found = composed_.find(composed); found != composed_.end()) return found->second;
  }
  for (const std::string& path : paths) {
    if (const auto found = short_names().find(to_nfc(path)); found != short_names().end())
      return found->second;
  }
  return {};
}

// The paths in the set that `path` could stand for, the likeliest first.
std::vector<std::string> PictureFinder::readings(const std::string& path, std::string_view folder) const {
  std::vector<std::string> paths;
  if (!folder.empty()) paths.push_back(std::string(folder) + path);
  if (!folder.empty() && path.starts_with("../")) paths.push_back(normal_path(paths.back()));
  for (const std::string& top : tops_) paths.push_back(top + path);
  const std::string rooted = '/' + to_nfc(path);
  for (const std::string& route : routes_) {
    for (const size_t start : {rooted.find(route), rooted.rfind(route)}) {
      if (start == std::string::npos) break;
      for (const std::string& top : tops_) paths.push_back(top + rooted.substr(start + route.size()));
    }
  }
  return paths;
}

const PictureFinder::Index& PictureFinder::short_names() const {
  if (!short_names_.empty()) return short_names_;
  for (size_t i = 0; i < names_.size(); ++i) {
    if (i > 0 && names_[i] == names_[i - 1]) continue;
    const std::string path = to_nfc(names_[i]);
    const std::string_view bare = std::string_view(path).substr(folder_of(path).size());
    for (const std::string_view key : {without_extension(path), bare, without_extension(bare)}) {
      enter(short_names_, key, {.picture = i, .is_whole_path = false});
    }
  }
  return short_names_;
}

}  // namespace topgan::data
