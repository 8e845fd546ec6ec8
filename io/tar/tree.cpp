#include <archive_entry.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>

#include "io/file_tree.h"
#include "io/files.h"
#include "io/tar/stream.h"
#include "io/tar/unpack.h"

namespace topgan::io {
namespace {

namespace fs = std::filesystem;
using tar::Descriptor;
using tar::ExpansionLimit;
using tar::Stream;

// Without a leading "./" or "/", as tar would unpack it.
std::string normal_name(const fs::path& name) { return name.lexically_normal().relative_path(); }

fs::path checked_name(const char* name) {
  constexpr size_t kLongestName = 4096;
  const std::string_view text = name != nullptr ? name : "";
  if (text.size() > kLongestName)
    throw UserError("it has a name past the limit of {} bytes; pack it again", kLongestName);
  return text;
}

struct Member {
  enum class Kind : uint8_t { kFile, kHardLink, kSymbolicLink };

  Kind kind = Kind::kFile;
  int64_t position = 0;  // Of its header.
  uint64_t size = 0;
  std::string target;  // Of a link.
};

using Members = std::map<std::string, Member>;

// Calls `visit` with the name and the Member of each file and link, for as long as it returns true.
template <class Visit>
void walk(Stream& stream, ExpansionLimit limit, const Visit& visit) {
  for (uint64_t count = 0; archive_entry* const entry = stream.next(); ++count) {
    if (count == kMaxFiles)
      throw UserError("it is past the limit of {} entries; pack fewer pictures", kMaxFiles);
    const fs::path name = checked_name(archive_entry_pathname(entry));
    Member member{.position = stream.header_position(),
                  .size = static_cast<uint64_t>(archive_entry_size(entry))};
    limit.spend(member.size);
    if (const char* const target = archive_entry_hardlink(entry)) {
      member = {.kind = Member::Kind::kHardLink, .target = normal_name(checked_name(target))};
    } else if (archive_entry_filetype(entry) == AE_IFLNK) {
      member = {.kind = Member::Kind::kSymbolicLink,
                .target = normal_name(name.parent_path() / checked_name(archive_entry_symlink(entry)))};
    } else if (archive_entry_filetype(entry) != AE_IFREG) {
      continue;
    }
    if (!visit(normal_name(name), std::move(member))) return;
  }
}

// As if they were unpacked in order: a name's last member wins, and a hard link keeps what its target was
// then.
Members list_members(const Descriptor& file, ExpansionLimit limit) {
  Members members;
  Stream stream(file, Stream::Kind::kPlainTar);
  walk(stream, limit, [&](std::string name, Member member) {
    if (member.kind == Member::Kind::kHardLink && members.contains(member.target)) {
      member = members.at(member.target);
    }
    members.insert_or_assign(std::move(name), std::move(member));
    return true;
  });
  return members;
}

const Member& follow_links(const Members& members, const Member& start) {
  constexpr int kMostLinks = 40;  // As in Linux.
  const Member* member = &start;
  for (int links = 0; links < kMostLinks && member->kind == Member::Kind::kSymbolicLink; ++links) {
    const auto target = members.find(member->target);
    if (target == members.end()) break;
    member = &target->second;
  }
  return *member;
}

Descriptor open_archive(const fs::path& path) {
  read_file(path, 0);  // Refuses folders and pipes.
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw ReadError(path, std::error_code(errno, std::generic_category()));
  return file;
}

// Puts the archive's name before a reason.
template <class Work>
void naming(const fs::path& path, const Work& work) {
  try {
    work();
  } catch (const WriteError& error) {
    throw IoError("Cannot unpack {}. {} TMPDIR chooses that folder.", path.string(), error.what());
  } catch (const Error& error) {
    rethrow_as(error, "Cannot use {}: {}.", path.string(), error.what());
  }
}

class TarTree final : public FileTree {
 public:
  TarTree(const fs::path& path, const fs::path& cache_folder) : file_(open_archive(path)) {
    // So that one copy serves every spelling of the path.
    const fs::path real_path = fs::weakly_canonical(path);
    const ExpansionLimit limit(watch(real_path));
    naming(path, [&] {
      Members members;
      const auto index = [&](const Descriptor& plain) { members = list_members(plain, limit); };
      // Opening it as a tar refuses any other compressed file, before that is unpacked.
      if (Stream(file_, Stream::Kind::kAnyTar).is_compressed()) {
        // The word sets these copies apart from those that were made without checking gzip's checksum.
        const Digest version = Hasher().add(stamp()).add("checked").digest();
        const tar::CacheEntry cache{cache_folder, digest_of(real_path.native()),
                                    settled() ? std::optional(version) : std::nullopt};
        file_ = tar::unpack(file_, limit, cache, index);
      } else {
        index(file_);
      }
      add_files(members, limit);
    });
  }

  // libarchive reads the member's header again, so that it deals with the holes of sparse files.
  std::string read_head(size_t file, size_t max_bytes) const override {
    if (positions_[file] == kNowhere) {
      throw UserError("it is a link to no file in the archive; pack it again with `tar --dereference`");
    }
    Stream stream(file_, Stream::Kind::kPlainTar, positions_[file]);
    const uint64_t size = files()[file].size;
    archive_entry* const entry = stream.next();
    if (entry == nullptr || static_cast<uint64_t>(archive_entry_size(entry)) != size) {
      throw UserError("its archive has changed since it was opened");
    }
    std::string contents(std::min<uint64_t>(size, max_bytes), '\0');
    std::span<char> unread = contents;
    while (!unread.empty()) {
      const size_t count = stream.read(unread);
      if (count == 0) break;  // The rest is a hole.
      unread = unread.subspan(count);
    }
    return contents;
  }

 private:
  static constexpr int64_t kNowhere = -1;

  void add_files(const Members& members, ExpansionLimit limit) {
    for (const auto& [name, listed] : members) {
      const Member& member = follow_links(members, listed);
      limit.spend(member.size);  // Links count as copies here.
      add({name, member.size});
      positions_.push_back(member.kind == Member::Kind::kFile ? member.position : kNowhere);
    }
  }

  Descriptor file_;  // A plain tar.
  std::vector<int64_t> positions_;
};

}  // namespace

std::unique_ptr<FileTree> open_tar(const fs::path& path, const fs::path& cache_folder) {
  return std::make_unique<TarTree>(path, cache_folder);
}

bool is_tar_name(std::string_view name) {
  constexpr auto kEndings =
      std::to_array<std::string_view>({".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz", ".tbz2", ".tar.xz",
                                       ".txz", ".tar.zst", ".tar.zstd", ".tzst"});
  const std::string lower = lower_case(name);
  return std::ranges::any_of(kEndings, [&](std::string_view ending) { return lower.ends_with(ending); });
}

std::vector<std::string> first_tar_names(const fs::path& path, size_t count) {
  const Descriptor file = open_archive(path);
  std::vector<std::string> names;
  if (count == 0) return names;
  naming(path, [&] {
    Stream stream(file, Stream::Kind::kAnyTar);
    walk(stream, ExpansionLimit(fs::file_size(path)), [&](std::string name, const Member& /*member*/) {
      names.push_back(std::move(name));
      return names.size() < count;
    });
  });
  return names;
}

}  // namespace topgan::io
