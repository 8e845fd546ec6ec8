#include "data/pictures.h"

#include "base/printable.h"
#include "data/framing.h"
#include "data/open_tree.h"
#include "data/picture_cache.h"
#include "io/files.h"
#include "io/private_folder.h"

namespace topgan::data {
namespace {

namespace fs = std::filesystem;

// Part of the cache's paths. Raise it when the same path there would hold other pixels or findings.
constexpr std::string_view kCacheVersion = "pictures-1";

class FittedPictures final : public Pictures {
 public:
  FittedPictures(const fs::path& path, const PictureOptions& options, const io::Progress& progress)
      : path_(path), fills_cache_(options.fills_cache) {
    const fs::path cache_folder = io::cache_folder(options.cache_dir) / kCacheVersion;
    // Also for copies that are there already, and so are not written again.
    if (std::error_code absent; exists(cache_folder, absent))
      keep([&] { io::make_private_folder(cache_folder); });
    tree_ = open_file_tree(path, {options.zip_encoding, fills_cache_ ? cache_folder / "archives" : ""},
                           summary_.notes);
    Faults faults;
    const Catalogue catalogue = make_catalogue(*tree_, path_,
                                               {options.labelled ? Labelling::kRequired : Labelling::kIgnored,
                                                options.label_file, options.data_version},
                                               faults);
    Survey survey(*tree_, catalogue, faults, options.data_version);
    const fs::path memo =
        cache_folder / "surveys" /
        io::Hasher().add(fs::canonical(path).native()).add(options.data_version).digest().hex();
    survey.recall(memo);
    survey.examine(/*decode_prepared=*/true, progress);

    const io::Fit natural = natural_fit(survey.shapes());
    const ImageSize size = options.size.value_or(ImageSize{natural.width});
    fit_ = {.width = size.width,
            .height = size.height,
            .channels = options.channels.value_or(natural.channels),
            .applies_profile = options.data_version > 1};
    cache_.emplace(cache_folder, fit_);
    decode_all(survey, progress);
    keep([&] { survey.remember(memo); });

    append(summary_.notes, survey.describe(fit_));
    append(summary_.notes, catalogue.messages());
    if (!cache_fault_.empty()) summary_.notes.push_back({.text = cache_fault_});
    faults.settle(path_.native(), options.skip_bad, survey.usable().size(), summary_.notes);
    summary_.size_suggestion = suggest_size(survey.shapes(), size);
    take_usable(survey, catalogue);
  }

  const Summary& summary() const override { return summary_; }

  io::Image read(int64_t index) const override {
    const auto& [file, finding] = items_.at(index);
    if (!cache_->is_worth_caching(finding)) return read_original(file, finding);
    if (std::optional<io::Image> cached = cache_->read(finding)) return *std::move(cached);
    io::Image image = read_original(file, finding);
    try {
      if (fills_cache_ && cache_fault_.empty()) cache_->write(finding, PictureCache::encode(image));
    } catch (const io::WriteError&) {
      return image;  // The next pass tries again.
    }
    return image;
  }

 private:
  struct Item {
    size_t file;
    Finding finding;
  };

  void take_usable(const Survey& survey, const Catalogue& catalogue) {
    io::Hasher contents;
    for (const size_t position : survey.usable()) {
      const Finding& finding = survey.finding(position);
      items_.push_back({catalogue.files[position], finding});
      contents.add(finding.contents);
      // Other pixels are other data, to the cache of features and to a release that ignores profiles.
      if (finding.has_profile != 0) contents.add(std::string_view("sRGB"));
      if (catalogue.label_dim > 0) summary_.labels.push_back(catalogue.labels[position]);
    }
    summary_.count = std::ssize(items_);
    summary_.shape = fit_.shape();
    summary_.label_dim = catalogue.label_dim;
    summary_.class_names = catalogue.class_names;
    summary_.contents = contents.digest();
  }

  io::Image read_original(size_t file, const Finding& finding) const {
    try {
      return io::decode_and_fit(read_unchanged(*tree_, file, finding), fit_);
    } catch (const Error& error) {
      rethrow_as(error, "Cannot use {} of {} any more: {}. Put the file back as it was.",
                 printable(tree_->files()[file].name), path_.string(), error.what());
    }
  }

  // Decodes whatever has not been decoded yet, so that all damage is found before training starts.
  void decode_all(Survey& survey, const io::Progress& progress) {
    survey.decode_each(
        "Resizing pictures", progress,
        [&](const Finding& finding) {
          return fills_cache_ && cache_->is_worth_caching(finding) && !cache_->has(finding);
        },
        [&](std::string_view contents) { return PictureCache::encode(io::decode_and_fit(contents, fit_)); },
        [&](size_t position, const std::string& png) {
          keep([&] { cache_->write(survey.finding(position), png); });
        });
    survey.decode_each(
        "Decoding pictures", progress,
        [&](const Finding& finding) {
          return finding.decoded == 0 && !(cache_->is_worth_caching(finding) && cache_->has(finding));
        },
        [](std::string_view contents) {
          check_pixels(contents);
          return std::string();
        });
  }

  // A cache that cannot be written costs time, not the run.
  void keep(const std::function<void()>& write) {
    try {
      if (fills_cache_) write();
    } catch (const io::WriteError& error) {
      cache_fault_ =
          fmt::format("Going on without a cache, which is slower; --cache-dir moves it. {}", error.what());
    }
  }

  fs::path path_;
  bool fills_cache_;
  std::unique_ptr<const io::FileTree> tree_;
  io::Fit fit_;
  std::optional<PictureCache> cache_;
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
