// A label for each picture, from the rows of label files or from subfolders.
#pragma once

#include <map>
#include <optional>

#include "data/labels/classes.h"
#include "data/labels/picture_finder.h"

namespace topgan::data {

struct PictureLabels {
  // One for each name, but only for the first of a name that a zip holds twice. Empty if the set has no
  // labels.
  std::vector<std::optional<Label>> labels;
  Classes classes;

  // The faults: of a picture without a label, unless its own row says more; and of each row without a
  // picture.
  std::string lack;
  std::map<size_t, std::string> blanks;
  std::vector<std::pair<std::string, std::string>> unmatched;
};

// How names in a label file are matched with pictures.
enum class Matching : uint8_t {
  kWithinFolder,  // In any way that PictureFinder knows, but only to pictures below the file.
  kAnywhere
};

// `names` are sorted, and are those that `finder` knows.
PictureLabels label_by_rows(const LabelRows& rows, std::span<const std::string_view> names,
                            const PictureFinder& finder, Matching matching, int64_t model_dim);

// Makes a class of each subfolder, below the folder that all the pictures share, or below its splits, such as
// train and val. A single subfolder makes no classes. Throws UserError if there are only splits.
PictureLabels label_by_subfolders(std::span<const std::string_view> names);

}  // namespace topgan::data
