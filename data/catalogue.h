#pragma once

#include "data/faults.h"
#include "data/labels.h"
#include "io/file_tree.h"

namespace topgan::data {

// Which of a tree's files are pictures, in the order of their names, and how they are labelled.
struct Catalogue {
  std::vector<size_t> files;  // Numbers in the tree.
  std::vector<Label> labels;  // One for each, or none.
  int64_t label_dim = 0;
  std::vector<std::string> class_names;  // label_dim of them, in UTF-8 and NFC, or none.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;

  Messages messages() const;  // Those two together.
};

// Files without a label, labels without a file and formats that cannot be read go to `faults`. `data_name` is
// the tree's path. Throws UserError if there are no pictures or the labels make no sense.
Catalogue make_catalogue(const io::FileTree& tree, const std::string& data_name,
                         const CatalogueOptions& options, Faults& faults);

}  // namespace topgan::data
