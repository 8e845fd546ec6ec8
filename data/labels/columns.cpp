#include "data/labels/columns.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "base/unicode.h"

namespace topgan::data {
namespace {

using io::CsvRow;
using Header = std::vector<std::string>;

// The likeliest first, as key_of gives them.
constexpr auto kFileColumns = std::to_array<std::string_view>(
    {"filename", "file", "filepath", "path", "imagepath", "imagefile", "imagename", "fname", "image", "img",
     "picture", "photo", "imageid", "id", "name"});
constexpr auto kLabelColumns =
    std::to_array<std::string_view>({"label", "labels", "class", "category", "target"});

// The same for "File Name" and file_name. NumPy puts a # before its header.
std::string key_of(std::string_view column) {
  std::string key = fold_case(column.substr(0, kMaxFileNameBytes));
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-' || c == '#'; });
  return key;
}

// Higher for a likelier name of the files' column; 0 for an unknown one.
size_t file_rank(std::string_view column) {
  return kFileColumns.end() - std::ranges::find(kFileColumns, key_of(column));
}

bool has_file_column(const CsvRow& row) {
  return std::ranges::any_of(row.cells, [](const std::string& cell) { return file_rank(cell) > 0; });
}

bool is_label_column(std::string_view column) {
  return std::ranges::count(kLabelColumns, key_of(column)) > 0;
}

bool has_two_cells(const CsvRow& row) {
  return std::ssize(row.cells) - std::ranges::count(row.cells, std::string()) >= 2;
}

std::string_view cell_at(const Header& cells, size_t column) {
  return column < cells.size() ? std::string_view(cells[column]) : "";
}

std::optional<Match> picture_in(const ColumnFinder& finder, std::string_view cell) {
  if (cell.empty() || cell.size() > kMaxFileNameBytes) return {};
  return finder.pictures.find(cell, finder.source.folder);
}

bool names_picture(const ColumnFinder& finder, const CsvRow& row) {
  return has_two_cells(row) && std::ranges::any_of(row.cells, [&](const std::string& cell) {
           return picture_in(finder, cell).has_value();
         });
}

// Whether they share a value or an extension in some column. So does the row of a picture that is gone, but
// no header.
bool are_alike(const CsvRow& one, const CsvRow& other) {
  const auto ending = [](std::string_view cell) {
    const size_t dot = cell.rfind('.');
    return dot == std::string_view::npos ? cell : cell.substr(dot);
  };
  for (size_t i = 0; i < std::min(one.cells.size(), other.cells.size()); ++i) {
    if (!one.cells[i].empty() && ending(one.cells[i]) == ending(other.cells[i])) return true;
  }
  return false;
}

// The columns that have a name, or a value in some row.
std::vector<size_t> used_columns(const Header& header, std::span<const CsvRow> rows) {
  std::set<size_t> used;
  const auto mark = [&](const Header& cells) {
    for (size_t i = 0; i < cells.size(); ++i) {
      if (!cells[i].empty() && (header.empty() || i < header.size())) used.insert(i);
    }
  };
  mark(header);
  for (const CsvRow& row : rows) mark(row.cells);
  return {used.begin(), used.end()};
}

std::string described(const Header& header, std::span<const CsvRow> rows) {
  if (!header.empty()) return "Its columns are: " + some_of(header);
  return rows.empty()
             ? "It has no rows"
             : fmt::format("It has no header, and line {} is: {}", rows[0].line, some_of(rows[0].cells));
}

// Row numbers and class numbers fit pictures called 1.png too, so a fit without an extension counts for
// little.
size_t find_file_column(const ColumnFinder& finder, const Header& header, std::span<const CsvRow> rows) {
  using Evidence = std::tuple<bool, bool, bool, size_t, size_t>;
  Evidence best;
  std::vector<size_t> columns;
  for (const size_t column : used_columns(header, rows)) {
    std::set<size_t> pictures;
    bool has_extension = false;
    for (const CsvRow& row : rows) {
      const std::string_view cell = cell_at(row.cells, column);
      const std::optional<Match> match = picture_in(finder, cell);
      if (match) pictures.insert(match->picture);
      has_extension |= match && cell.find('.') != std::string_view::npos;
    }
    const std::string_view name = cell_at(header, column);
    if (!header.empty() && !has_extension && (name.empty() || key_of(name) == "label")) continue;
    const size_t rank = file_rank(name);
    const Evidence evidence{rank == kFileColumns.size(), has_extension, !pictures.empty(), rank,
                            pictures.size()};
    if (evidence > best) columns.clear();
    if (evidence >= best && evidence != Evidence()) columns.push_back(column);
    best = std::max(best, evidence);
  }
  if (columns.size() == 1) return columns[0];
  throw UserError(
      "Cannot tell which column of {} names the set's pictures. {}. Head that column file_name, and separate "
      "the "
      "columns by commas, semicolons or tabs.",
      finder.source.name, described(header, rows));
}

[[noreturn]] void refuse_labels(const ColumnFinder& finder, const Header& header,
                                std::span<const CsvRow> rows) {
  const std::string wanted = finder.wanted.empty() ? "label" : excerpt(finder.wanted);
  throw NoLabelColumn("{} has no column of labels called {}. {}. {}.", finder.source.name, wanted,
                      described(header, rows),
                      header.size() < 2 ? "Give it a header, and the columns file_name and " + wanted
                                        : "Name the labels' column with --label-column");
}

size_t find_label_column(const ColumnFinder& finder, const Header& header, std::span<const CsvRow> rows,
                         size_t file_column) {
  std::vector<size_t> others = used_columns(header, rows);
  std::erase(others, file_column);
  const auto those = [&](const auto& fits) {
    std::vector<size_t> columns = others;
    std::erase_if(columns, [&](size_t column) { return !fits(cell_at(header, column)); });
    return columns;
  };
  const std::string wanted = finder.wanted.empty() ? "label" : finder.wanted;
  std::vector<size_t> found = those([&](std::string_view name) { return name == wanted; });
  if (found.empty())
    found = those([&](std::string_view name) { return !name.empty() && key_of(name) == key_of(wanted); });
  if (found.size() > 1) {
    throw UserError("{} has {} columns called {}. Rename all but one.", finder.source.name, found.size(),
                    excerpt(wanted));
  }
  if (found.empty() && finder.wanted.empty()) {
    found = those(is_label_column);
    // A column without a name, among others that have one, is pandas' index.
    if (found.empty()) found = those([&](std::string_view name) { return header.empty() || !name.empty(); });
  }
  if (found.size() != 1) refuse_labels(finder, header, rows);
  return found[0];
}

}  // namespace

int64_t ColumnFinder::plausibility(std::span<const CsvRow> head) const {
  int64_t score = 0;
  for (const CsvRow& row : head) {
    if (has_two_cells(row)) score += names_picture(*this, row) || has_file_column(row) ? kHeadRows : 1;
  }
  return score;
}

std::optional<size_t> ColumnFinder::find_header(std::span<const CsvRow> head) const {
  const auto is_label = [&](const std::string& cell) {
    return is_label_column(cell) || (!wanted.empty() && key_of(cell) == key_of(wanted));
  };
  for (size_t i = 0; i < head.size(); ++i) {
    if (has_two_cells(head[i]) && has_file_column(head[i]) && std::ranges::any_of(head[i].cells, is_label))
      return i;
  }
  // With names that are not known, as in another language, the header is told by where the pictures start.
  const size_t start =
      std::ranges::find_if(head, [&](const CsvRow& row) { return names_picture(*this, row); }) - head.begin();
  for (size_t i = start; i-- > 0;) {
    if (has_file_column(head[i]) && (has_two_cells(head[i]) || start == head.size())) return i;
    if (head[i].cells.size() > 1 && std::ranges::any_of(head[i].cells, is_label)) return i;
  }
  if (start == 0 || start == head.size()) return {};
  const CsvRow& above = head[start - 1];
  const auto is_like_above = [&](const CsvRow& row) { return are_alike(above, row); };
  if (!has_two_cells(above) || std::ranges::any_of(head.subspan(start), is_like_above)) return {};
  return start - 1;
}

Columns ColumnFinder::find_columns(const Header& header, std::span<const CsvRow> rows) const {
  const auto is_wanted = [&](const std::string& name) { return key_of(name) == key_of(wanted); };
  // A file without labels need not name any picture either.
  if (!wanted.empty() && std::ranges::none_of(header, is_wanted)) refuse_labels(*this, header, rows);
  const size_t file = find_file_column(*this, header, rows);
  return {file, find_label_column(*this, header, rows, file)};
}

}  // namespace topgan::data
