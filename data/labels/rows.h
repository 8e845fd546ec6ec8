// What a label file says, before its names are matched with pictures and its classes are numbered.
#pragma once

#include <deque>
#include <string>
#include <variant>
#include <vector>

#include "base/errors.h"

namespace topgan::data {

inline constexpr size_t kMaxLabelRows = 10'000'000;
inline constexpr size_t kMaxFileNameBytes = 4096;

struct NoLabel {
  std::string text;  // What stands in its place, such as #N/A.
};

struct ClassName {
  std::string text;
};

// A table's cell. Whether it is a class number or a name depends on the rest of its column.
struct Cell {
  std::string text;
};

using WrittenLabel = std::variant<NoLabel, int64_t, std::vector<float>, ClassName, Cell>;

struct LabelSource {
  std::string name;              // As messages show it.
  std::string folder;            // Its path in the set, with a final slash. Empty at the top or outside.
  std::string column;            // The one that was read, if it has a name.
  bool is_dataset_json = false;  // By its layout, whatever its name.
  std::vector<std::string> class_names;  // Those that a dataset.json gives beside its numbers.
};

struct LabelRow {
  std::string file;
  WrittenLabel label;
  const LabelSource* source = nullptr;
  int64_t line = 0;  // 0 in a JSON document, where the file's name finds it.

  bool has_label() const { return !std::holds_alternative<NoLabel>(label); }

  // "line 5 of labels.csv", or "dataset.json".
  std::string place() const;
};

using LabelRows = std::deque<LabelRow>;

bool has_labels(const LabelRows& rows);

// Throws UserError if the row is past the limits.
void add_row(LabelRows& rows, LabelRow row);

// A file with no column that could be the labels, such as one of captions.
class NoLabelColumn : public UserError {
 public:
  using UserError::UserError;
};

// For messages: the start of a value, and the first few of a list.
std::string excerpt(std::string_view text);
std::string some_of(const std::vector<std::string>& names);

}  // namespace topgan::data
