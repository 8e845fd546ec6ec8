#include "data/pictures.h"

#include "base/printable.h"
#include "data/survey.h"
#include "io/files.h"

namespace topgan::data {
namespace {

namespace fs = std::filesystem;

// Part of the cache's paths. Raise it when the same file would give other pixels or findings.
constexpr std::string_view kCacheVersion = "pictures-1";

class FittedPictures final : public Pictures {
 public:
  FittedPictures(const fs::path& path, const PictureOptions& options, const io::Progress& progress)
      : path_(path),
        cache_(io::cache_folder(options.cache_dir) / kCacheVersion),
        tree_(open_file_tree(path)) {
    Faults faults;
    const Catalogue catalogue = make_catalogue(
        *tree_, path_, {options.labelled ? Labelling::kRequired : Labelling::kIgnored}, faults);
    Survey survey(*tree_, catalogue, faults);
    const fs::path memo = cache_ / "surveys" / io::digest_of(fs::canonical(path).native()).hex();
    survey.recall(memo);
    survey.examine(/*decode_prepared=*/true, progress);

    const io::Fit natural = survey.natural_fit();
    fit_ = {.width = options.side.value_or(natural.width),
            .channels = options.channels.value_or(natural.channels)};
    fill_cache(survey, progress);
    keep([&] { survey.remember(memo); });

    if (const auto note = survey.describe(fit_)) summary_.notes.push_back(*note);
    summary_.notes.insert(summary_.notes.end(), catalogue.notes.begin(), catalogue.notes.end());
    if (!cache_fault_.empty()) summary_.notes.push_back(cache_fault_);
    const std::vector<size_t> usable = survey.usable();
    faults.settle(path_.native(), options.skip_bad, usable.size(), summary_.notes);

    io::Hasher contents;
    for (const size_t position : usable) {
      items_.push_back({catalogue.files[position], survey.finding(position)});
      contents.add(survey.finding(position).contents);
      if (catalogue.label_dim > 0) summary_.labels.push_back(catalogue.labels[position]);
    }
    summary_.count = std::ssize(items_);
    summary_.shape = fit_.shape();
    summary_.label_dim = catalogue.label_dim;
    summary_.contents = contents.digest();
  }

  const Summary& summary() const override { return summary_; }

  io::Image read(int64_t index) const override {
    const auto& [file, finding] = items_.at(index);
    if (std::optional<io::Image> cached = read_cached(finding)) return *std::move(cached);
    try {
      return io::decode_and_fit(read_unchanged(*tree_, file, finding), fit_);
    } catch (const Error& error) {
      rethrow_as(error, "Cannot use {} of {} any more: {}. Put the file back as it was.",
                 printable(tree_->files()[file].name), path_.string(), error.what());
    }
  }

 private:
  struct Item {
    size_t file;
    Finding finding;
  };

  // Smaller pictures are fitted about as quickly as they would be fetched, so they need take no disk.
  bool belongs_in_cache(const Finding& finding) const {
    return int64_t{finding.width} * finding.height >= 4 * fit_.width * fit_.height;
  }

  fs::path cached_path(const Finding& finding) const {
    const std::string name = finding.contents.hex();
    return cache_ / fmt::format("{}x{}", fit_.width, fit_.channels) / name.substr(0, 2) / (name + ".png");
  }

  std::optional<io::Image> read_cached(const Finding& finding) const {
    if (!belongs_in_cache(finding)) return {};
    const fs::path path = cached_path(finding);
    try {
      io::Image image = io::decode_image(io::read_file(path));
      if (image.shape() == fit_.shape()) return image;
    } catch (const Error&) {  // The original gives the same pixels, and the next start caches them again.
      std::error_code ignored;
      fs::remove(path, ignored);
    }
    return {};
  }

  // Decodes whatever has not been decoded yet, so that all damage is found before training starts.
  void fill_cache(Survey& survey, const io::Progress& progress) {
    const auto is_missing = [&](const Finding& finding) {
      std::error_code unreadable;
      return belongs_in_cache(finding) && !fs::exists(cached_path(finding), unreadable);
    };
    survey.decode_each(
        "Resizing pictures", progress, is_missing,
        [&](std::string_view contents) {
          return io::encode_png(io::decode_and_fit(contents, fit_), io::PngCompression::kStored);
        },
        [&](size_t position, const std::string& png) {
          const fs::path path = cached_path(survey.finding(position));
          keep([&] {
            io::make_folders(path.parent_path());
            io::write_file(path, png, io::Durability::kCache);
          });
        });
    survey.decode_each(
        "Decoding pictures", progress,
        [&](const Finding& finding) { return finding.decoded == 0 && !belongs_in_cache(finding); },
        [](std::string_view contents) {
          io::decode_image(contents, {.enough_side = 1});
          return std::string();
        });
  }

  // A cache that cannot be written costs time, not the run.
  void keep(const std::function<void()>& write) {
    try {
      write();
    } catch (const io::WriteError& error) {
      cache_fault_ =
          fmt::format("Going on without a cache, which is slower; --cache-dir moves it. {}", error.what());
    }
  }

  fs::path path_;
  fs::path cache_;
  std::unique_ptr<const io::FileTree> tree_;
  io::Fit fit_;
  std::vector<Item> items_;
  std::string cache_fault_;
  Summary summary_;
};

}  // namespace

std::unique_ptr<Pictures> open_pictures(const fs::path& path, const PictureOptions& options,
                                        const io::Progress& progress) {
  return std::make_unique<FittedPictures>(path, options, progress);
}

}  // namespace topgan::data
