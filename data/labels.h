// Where a set's labels come from: the file that the user names, else dataset.json, else metadata.csv or
// metadata.jsonl, else the subfolders.
#pragma once

#include <span>

#include "data/label_file.h"
#include "data/labels/picture_labels.h"
#include "data/model_classes.h"
#include "io/file_tree.h"

namespace topgan::data {

enum class Labelling : uint8_t {
  kIgnored,
  kIfGiven,  // From dataset.json, if there is one.
  kRequired  // From a label file, or else from subfolders.
};

struct CatalogueOptions {
  Labelling labelling = Labelling::kIgnored;
  LabelFile label_file;
  ModelClasses classes;
};

// Gathers the label files of a tree, and reads those that the options call for.
class LabelSearch {
 public:
  // `set` is the tree's path. Throws UserError for options that would have no effect.
  LabelSearch(const io::FileTree& tree, std::string set, CatalogueOptions options);

  // Whether this file of the tree is a label file. If so, it is kept.
  bool take(size_t file);

  // `names` are the pictures', sorted. Throws Error.
  PictureLabels read(std::span<const std::string_view> names) const;

 private:
  class Reader;

  const io::FileTree& tree_;
  std::string set_;
  CatalogueOptions options_;
  std::string chosen_name_;       // That of --labels within the set, if it lies there.
  std::optional<size_t> chosen_;  // Its number in the tree.
  std::vector<size_t> dataset_jsons_;
  std::vector<size_t> metadata_;
};

// Whether the note only says that --cond would use a label file.
bool is_unused_labels_note(std::string_view note);

}  // namespace topgan::data
