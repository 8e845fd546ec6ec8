#pragma once

#include "data/labels.h"
#include "io/file_tree.h"

namespace topgan::data {

inline constexpr auto kUnusedLabelsNote = "The labels in dataset.json are not used; --cond would use them.";

enum class Labelling : uint8_t {
  kIgnored,
  kIfGiven,  // From dataset.json, if there is one.
  kRequired  // From dataset.json, or else from subfolders.
};

// Which of a tree's files are pictures, in the order of their names, and how they are labelled.
struct Catalogue {
  std::vector<size_t> files;  // Numbers in the tree.
  std::vector<Label> labels;  // One for each, or none.
  int64_t label_dim = 0;
  std::vector<std::string> notes;
};

// Files without a label, labels without a file and formats that cannot be read go to `faults`.
// Throws UserError, which calls the tree `data_name`, if there are no pictures or the labels make no sense.
Catalogue make_catalogue(const io::FileTree& tree, const std::string& data_name, Labelling labelling,
                         Faults& faults);

// Opens a folder or a zip, reading only its index, or an archive of CIFAR-10 or MNIST. Throws Error.
std::unique_ptr<io::FileTree> open_file_tree(const std::filesystem::path& path);

}  // namespace topgan::data
