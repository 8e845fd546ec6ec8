#include "data/labels.h"

#include <algorithm>

#include "base/printable.h"
#include "data/labels/readers.h"
#include "io/files.h"
#include "io/image.h"

namespace topgan::data {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWouldBeUsed = " are not used; --cond would use them.";

// Empty if the file lies elsewhere. In an archive, it is written set.zip/labels.csv.
std::string name_in_set(const fs::path& file, const fs::path& set) {
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(fs::absolute(file, error).parent_path(), error);
  const fs::path name = (folder / file.filename()).lexically_relative(fs::weakly_canonical(set, error));
  return name.empty() || *name.begin() == ".." ? fs::path() : name;
}

// Whether a file's first bytes hold the word. Failing to read a file that is not in use is no fault.
bool starts_out_with(const io::FileTree& tree, size_t file, size_t bytes, std::string_view word) {
  try {
    return lower_case(tree.read_head(file, bytes)).find(word) != std::string::npos;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

// The rows of the files that have been read, and the notes about them.
class LabelSearch::Reader {
 public:
  Reader(const LabelSearch& search, std::span<const std::string_view> names)
      : search_(search), typed_(search.options_.label_file), names_(names), finder_(names, search.set_) {}

  PictureLabels read() {
    PictureLabels result = typed_.path.empty() ? read_found() : read_chosen();
    result.classes.notes.insert(result.classes.notes.begin(), notes_.begin(), notes_.end());
    return result;
  }

 private:
  PictureLabels read_chosen() {
    LabelSource& source = sources_.emplace_back(
        LabelSource{printable(typed_.path.native()), std::string(folder_of(search_.chosen_name_))});
    const std::string text = decode(search_.chosen_ ? bytes_of(*search_.chosen_) : bytes_of(typed_.path),
                                    typed_.encoding, source.name);
    read_label_file(text, typed_.column, finder_, source, rows_);
    if (source.is_dataset_json) refuse_column(source.name + " has no columns");
    if (!has_labels(rows_)) {
      throw UserError("{} holds no labels. Give it a row for each picture, with its file name and its label.",
                      source.name);
    }
    ignore(search_.dataset_jsons_, "--labels is given");
    ignore(search_.metadata_, "--labels is given");
    note_sources();
    return label_by_rows(rows_, names_, finder_, Matching::kAnywhere, search_.options_.classes.count);
  }

  PictureLabels read_found() {
    read_dataset_jsons();
    if (has_labels(rows_)) {
      refuse_column("the labels come from " + sources_.front().name + ", which has no columns");
      ignore(search_.metadata_, "dataset.json comes first");
    } else if (search_.options_.labelling == Labelling::kRequired) {
      sources_.clear();
      rows_.clear();
      read_metadata();
    } else {
      ignore(search_.metadata_, "--cond is not given");
    }
    if (has_labels(rows_))
      return label_by_rows(rows_, names_, finder_, Matching::kWithinFolder, search_.options_.classes.count);

    const std::string none = search_.set_ + " has no label file with labels in it";
    refuse_column(none);
    if (!typed_.encoding.empty() && search_.metadata_.empty() && search_.dataset_jsons_.empty()) {
      throw UserError(
          "--labels-encoding has no effect, since {}. Leave it out, or name the file with --labels.", none);
    }
    if (search_.options_.labelling != Labelling::kRequired) return {};
    const std::vector<size_t>& files = sources_.empty() ? search_.dataset_jsons_ : search_.metadata_;
    PictureLabels result = files.empty() ? label_by_subfolders(names_) : PictureLabels();
    if (!result.labels.empty()) return result;
    if (no_column_) throw UserError("{}", no_column_->what());
    throw UserError(
        "--cond needs labels, but {} has {}. Add them, name their file with --labels, or leave out --cond.",
        search_.set_,
        files.empty() ? "no dataset.json, no metadata.csv and no subfolder for each class"
                      : "none in its " + printable(name_of(files.front())));
  }

  // Only those nearest to the top count. A zip often holds the data set's own folder.
  void read_dataset_jsons() {
    if (search_.dataset_jsons_.empty()) return;
    const auto depth = [&](size_t file) { return std::ranges::count(name_of(file), '/'); };
    const auto top = depth(std::ranges::min(search_.dataset_jsons_, {}, depth));
    for (const size_t file : search_.dataset_jsons_) {
      if (depth(file) > top) {
        ignore({file}, "there is a dataset.json above it");
        continue;
      }
      LabelSource& source = add_source(file);
      read_dataset_json(decode(bytes_of(file), typed_.encoding, source.name), source, rows_);
    }
  }

  // Hugging Face's layout has one for each split. A column of captions must not be taken for the labels.
  void read_metadata() {
    for (const size_t file : search_.metadata_) {
      LabelSource& source = add_source(file);
      try {
        read_label_file(decode(bytes_of(file), typed_.encoding, source.name),
                        typed_.column.empty() ? "label" : typed_.column, finder_, source, rows_);
      } catch (const NoLabelColumn& error) {
        if (!no_column_) no_column_ = error;
        sources_.pop_back();
        ignore({file}, "it has no column of labels");
      }
    }
    if (has_labels(rows_)) return note_sources();
    if (no_column_ && !typed_.column.empty()) throw UserError("{}", no_column_->what());
  }

  const std::string& name_of(size_t file) const { return search_.tree_.files()[file].name; }

  LabelSource& add_source(size_t file) {
    return sources_.emplace_back(
        LabelSource{printable(name_of(file)), std::string(folder_of(name_of(file)))});
  }

  std::string bytes_of(size_t file) const {
    try {
      return search_.tree_.read(file);
    } catch (const Error& error) {
      rethrow_as(error, "Cannot use {}: {}.", name_of(file), error.what());
    }
  }

  static std::string bytes_of(const fs::path& path) {
    std::error_code unreadable;
    if (fs::file_size(path, unreadable) > io::kMaxFileBytes && !unreadable) {
      throw UserError(
          "{} is past the limit of {} MiB for a label file. Keep only the columns of file names and labels.",
          path.string(), io::kMaxFileBytes >> 20);
    }
    try {
      return io::read_file(path, io::kMaxFileBytes);
    } catch (const Error& error) {
      rethrow_as(error, "{} Give its path as --labels, or --labels={} for the set's own labels.",
                 error.what(), kNoLabelFile);
    }
  }

  void refuse_column(const std::string& reason) const {
    if (typed_.column.empty()) return;
    throw UserError("--label-column has no effect, since {}. Leave it out, or name a table with --labels.",
                    reason);
  }

  void ignore(const std::vector<size_t>& files, std::string_view reason) {
    for (const size_t file : files)
      notes_.push_back(fmt::format("Ignored {}, since {}.", printable(name_of(file)), reason));
  }

  void note_sources() {
    std::vector<std::string> names;
    for (const LabelSource& source : sources_) names.push_back(source.name);
    const std::string& column = sources_.front().column;
    notes_.push_back(fmt::format("The labels come from {}{}.",
                                 column.empty() ? "" : fmt::format("the column \"{}\" of ", excerpt(column)),
                                 names.size() == 1 ? names[0] : some_of(names)));
  }

  const LabelSearch& search_;
  const LabelFile& typed_;
  std::span<const std::string_view> names_;
  PictureFinder finder_;
  std::deque<LabelSource> sources_;  // Rows point into it.
  LabelRows rows_;
  std::optional<NoLabelColumn> no_column_;  // Of the first metadata file that has none.
  std::vector<std::string> notes_;
};

LabelSearch::LabelSearch(const io::FileTree& tree, std::string set, CatalogueOptions options)
    : tree_(tree), set_(std::move(set)), options_(std::move(options)) {
  const LabelFile& typed = options_.label_file;
  if (typed == LabelFile()) return;
  const std::string_view flag = !typed.path.empty()     ? "--labels"
                                : !typed.column.empty() ? "--label-column"
                                                        : "--labels-encoding";
  if (options_.labelling == Labelling::kIgnored) {
    throw UserError("{} has no effect without --cond. Add --cond, or leave it out.", flag);
  }
  if (!typed.path.empty()) chosen_name_ = name_in_set(typed.path, set_);
}

bool LabelSearch::take(size_t file) {
  const std::string& path = tree_.files()[file].name;
  const std::string name = lower_case(path.substr(folder_of(path).size()));
  if (!chosen_name_.empty() && path == chosen_name_) {
    chosen_ = file;
  } else if (name == "dataset.json") {
    dataset_jsons_.push_back(file);
  } else if (name == "metadata.csv" || name == "metadata.jsonl") {
    metadata_.push_back(file);
  } else {
    return false;
  }
  return true;
}

PictureLabels LabelSearch::read(std::span<const std::string_view> names) const {
  if (options_.labelling != Labelling::kIgnored) return Reader(*this, names).read();

  constexpr size_t kHeaderBytes = 4096;
  PictureLabels unused;
  std::vector<std::string>& notes = unused.classes.notes;
  if (!dataset_jsons_.empty() &&
      !starts_out_with(tree_, dataset_jsons_.front(), io::kSignatureBytes, "null")) {
    notes.push_back(fmt::format("The labels in dataset.json{}", kWouldBeUsed));
  } else if (!metadata_.empty()) {
    const std::string name = printable(tree_.files()[metadata_.front()].name);
    notes.push_back(starts_out_with(tree_, metadata_.front(), kHeaderBytes, "label")
                        ? fmt::format("The labels in {}{}", name, kWouldBeUsed)
                        : fmt::format("Ignored {}, since it has no column of labels.", name));
  }
  return unused;
}

bool is_unused_labels_note(std::string_view note) { return note.ends_with(kWouldBeUsed); }

}  // namespace topgan::data
