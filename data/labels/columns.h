// Which row of a table is its header, and which columns hold the file names and the labels.
#pragma once

#include <optional>
#include <span>

#include "data/labels/picture_finder.h"
#include "data/labels/rows.h"
#include "io/csv.h"

namespace topgan::data {

// How many rows from the top decide the layout.
inline constexpr size_t kHeadRows = 100;

struct Columns {
  size_t file = 0;
  size_t label = 0;
};

struct ColumnFinder {
  const PictureFinder& pictures;
  const LabelSource& source;
  std::string wanted;  // The name of the labels' column, or empty for the likeliest.

  // Higher for a reading of the head that looks more like a table of labels.
  int64_t plausibility(std::span<const io::CsvRow> head) const;

  // The header's position in the head, if there is one. Rows above it are titles.
  std::optional<size_t> find_header(std::span<const io::CsvRow> head) const;

  // `header` is empty if there is none. Throws UserError, or NoLabelColumn.
  Columns find_columns(const std::vector<std::string>& header, std::span<const io::CsvRow> rows) const;
};

}  // namespace topgan::data
