#include "job/folder/held_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "io/files.h"

namespace topgan::job {
namespace {

namespace fs = std::filesystem;

// A file manager, or Colab's Drive, deletes a folder by moving it there.
bool is_in_trash(const fs::path& path) {
  return std::ranges::any_of(std::array{"/.Trash/", "/.Trash-", "/Trash/files/"},
                             [&](const char* part) { return path.native().find(part) != std::string::npos; });
}

}  // namespace

HeldFolder::HeldFolder(const RunFolder& folder, std::string launch_id, const fs::path& handle)
    : launch_id_(std::move(launch_id)), folder_(folder) {
  remember(folder);
  std::error_code unreachable;
  open_folder(exists(handle, unreachable) ? handle : folder.path());
}

HeldFolder::~HeldFolder() { close(descriptor_); }

std::optional<RunFolder> HeldFolder::find() {
  const std::scoped_lock lock(mutex_);
  std::error_code ignored;
  const auto is_held = [&](const RunFolder& folder) { return equivalent(folder.path(), handle(), ignored); };
  // A mount that fails has not deleted anything.
  if (is_held(folder_) || status(folder_.path(), ignored).type() == fs::file_type::none) return folder_;

  // This machine knows the new name only if the rename was its own. One on a login node must be searched for.
  std::vector<RunFolder> candidates = RunFolder::list(absolute_path_.parent_path(), ignored);
  candidates.emplace(candidates.begin(), read_symlink(handle(), ignored));
  auto found = std::ranges::find_if(
      candidates, [&](const RunFolder& folder) { return is_held(folder) && !is_in_trash(folder.path()); });
  if (found != candidates.end()) {
    remember(*found);
    return folder_;
  }
  found = std::ranges::find(candidates.begin() + 1, candidates.end(), launch_id_, &RunFolder::launch_id);
  if (found == candidates.end()) return std::nullopt;
  hold(*found);
  return folder_;
}

RunFolder HeldFolder::last_seen() const {
  const std::scoped_lock lock(mutex_);
  return RunFolder(absolute_path_);
}

void HeldFolder::hold(const RunFolder& folder) {
  const std::scoped_lock lock(mutex_);
  open_folder(folder.path());
  remember(folder);
}

fs::path HeldFolder::handle() const {
  const std::scoped_lock lock(mutex_);
  return fs::canonical("/proc/self") / "fd" / std::to_string(descriptor_);
}

void HeldFolder::open_folder(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) throw io::WriteError(path, std::generic_category().message(errno));
  if (descriptor_ >= 0) close(descriptor_);
  descriptor_ = descriptor;
}

void HeldFolder::remember(const RunFolder& folder) {
  folder_ = folder;
  absolute_path_ = absolute(folder.path());
}

LogFile::Locator log_in(std::shared_ptr<HeldFolder> folder) {
  return [held = std::move(folder)] {
    const std::optional<RunFolder> found = held->find();
    return found ? std::optional(found->log_path()) : std::nullopt;
  };
}

}  // namespace topgan::job
