#include "io/destination.h"

#include <archive.h>
#include <archive_entry.h>

#include <vector>

#include "io/files.h"

namespace topgan::io {
namespace {

namespace fs = std::filesystem;

// Through libarchive, which writes each entry at once. libzip would hold them all until the end.
class ZipDestination final : public Destination {
 public:
  explicit ZipDestination(const fs::path& path) : path_(path), file_(path) {
    check(archive_write_set_format_zip(zip_.get()));
    check(archive_write_zip_set_compression_store(zip_.get()));
    check(archive_write_set_bytes_in_last_block(zip_.get(), 1));
    check(archive_write_open(zip_.get(), this, nullptr, write_bytes, nullptr));
  }

  void add(const std::string& name, std::string_view contents) override {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(contents));
    check(archive_write_header(zip_.get(), entry.get()));
    check(archive_write_data(zip_.get(), contents.data(), contents.size()));
  }

  void commit() override {
    check(archive_write_close(zip_.get()));
    file_.commit();
  }

 private:
  static la_ssize_t write_bytes(archive* /*zip*/, void* user, const void* bytes, size_t count) {
    auto& self = *static_cast<ZipDestination*>(user);
    try {
      if (!self.failure_) self.file_.write({static_cast<const char*>(bytes), count});
    } catch (const WriteError&) {
      self.failure_ = std::current_exception();
    }
    return static_cast<la_ssize_t>(count);  // check() reports the failure, with its own reason.
  }

  void check(int64_t status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status < ARCHIVE_WARN)
      throw WriteError(path_, fmt::format("libarchive failed with error {}", archive_errno(zip_.get())));
  }

  fs::path path_;
  AtomicFile file_;
  std::exception_ptr failure_;
  std::unique_ptr<archive, decltype(&archive_write_free)> zip_{archive_write_new(), archive_write_free};
};

class FolderDestination final : public Destination {
 public:
  // A folder that exists may be a mount point, so it is filled from within and not replaced.
  explicit FolderDestination(const fs::path& path)
      : path_(path),
        existed_(fs::exists(path)),
        staging_(unfinished_path(existed_ ? path / "dataset" : path)) {
    make_folders(staging_);
  }
  ~FolderDestination() override {
    std::error_code ignored;
    fs::remove_all(staging_, ignored);
  }
  FolderDestination(const FolderDestination&) = delete;
  FolderDestination& operator=(const FolderDestination&) = delete;

  void add(const std::string& name, std::string_view contents) override {
    make_folders((staging_ / name).parent_path());
    write_file(staging_ / name, contents, Durability::kCache);
  }

  void commit() override {
    try {
      if (!existed_) return fs::rename(staging_, path_);
      const std::vector<fs::path> parts(fs::directory_iterator(staging_), fs::directory_iterator{});
      for (const fs::path& part : parts) fs::rename(part, path_ / part.filename());
    } catch (const fs::filesystem_error& error) {
      throw WriteError(path_, error.code().message());
    }
  }

 private:
  fs::path path_;
  bool existed_;
  fs::path staging_;
};

}  // namespace

std::unique_ptr<Destination> open_zip_destination(const fs::path& path) {
  return std::make_unique<ZipDestination>(path);
}

std::unique_ptr<Destination> open_destination(const fs::path& path) {
  if (path.empty()) throw UserError("The destination is empty. Name a folder or a .zip.");
  const fs::path place = path.has_filename() ? path : path.parent_path();
  const bool zip = lower_case(place.extension().native()) == ".zip";
  std::error_code error;
  if (fs::exists(place, error) && (zip || !fs::is_directory(place) || !fs::is_empty(place, error))) {
    throw UserError("{} already exists. Remove it, or choose another name.", path.string());
  }
  if (error) throw WriteError(path, error.message());
  make_folders(place.parent_path());
  if (zip) return open_zip_destination(place);
  return std::make_unique<FolderDestination>(place);
}

}  // namespace topgan::io
