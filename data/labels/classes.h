// Labels as they were written, turned into class numbers and the names of the classes.
#pragma once

#include <span>

#include "data/labels/label.h"
#include "data/labels/rows.h"

namespace topgan::data {

inline constexpr size_t kMaxClassNameBytes = 255;

// Of all names together. A snapshot's header holds them.
inline constexpr size_t kMaxClassNamesBytes = size_t{2} << 20;

struct Classes {
  int64_t dim = 0;                 // The length of a label's vector; 0 without labels.
  std::vector<std::string> names;  // `dim` of them, or none.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
};

// The label of each row; none may be NoLabel. Throws UserError for labels that are of mixed kinds, ambiguous
// or past the limits. Numbers that make `model_dim` classes are class numbers, however few are in use.
std::vector<Label> number_classes(std::span<const LabelRow* const> rows, int64_t model_dim, Classes& classes);

// Makes classes of these names, as number_names does, and returns the number of each.
std::vector<int64_t> name_classes(std::span<const std::string> spellings, Classes& classes);

}  // namespace topgan::data
