#include <algorithm>
#include <array>
#include <cmath>

#include "base/unicode.h"
#include "data/labels/columns.h"
#include "data/labels/label.h"
#include "data/labels/readers.h"
#include "io/lines.h"

namespace topgan::data {
namespace {

using io::CsvRow;

// What spreadsheets, pandas and databases write for a value that they lack.
constexpr auto kMissingValues =
    std::to_array<std::string_view>({"", "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!",
                                     "<NA>", "N/A", "NULL", "NaN", "n/a", "nan", "null"});

// The inside of [0.2, 0.8], or of [0.2 0.8] as NumPy prints it.
std::optional<std::vector<float>> parse_vector(std::string_view items) {
  const std::string_view separators = items.find(',') != std::string_view::npos ? "," : " \r\n";
  std::vector<float> vector;
  do {
    items = trimmed(items);
    const size_t end = std::min(items.find_first_of(separators), items.size());
    const std::optional<double> number = parse_number<double>(trimmed(items.substr(0, end)));
    if (!number || !(std::abs(*number) <= std::numeric_limits<float>::max())) return {};
    if (std::ssize(vector) == kMaxLabelDim) return {};
    vector.push_back(static_cast<float>(*number));
    items.remove_prefix(std::min(end + 1, items.size()));
  } while (!items.empty());
  return vector;
}

WrittenLabel parse_cell(std::string_view cell, const LabelRow& row) {
  if (std::ranges::count(kMissingValues, cell) > 0) return NoLabel{std::string(cell)};
  if (!cell.starts_with('[') || !cell.ends_with(']')) return Cell{std::string(cell)};
  if (auto vector = parse_vector(cell.substr(1, cell.size() - 2))) return *std::move(vector);
  throw UserError(
      "The label {} in {} is not a list of 1 to {} numbers, such as [0.2, 0.8]. For a class, give one name, "
      "without "
      "brackets.",
      excerpt(cell), row.place(), kMaxLabelDim);
}

// Excel's own way to state the separator is a first line such as sep=;
std::optional<char> stated_separator(std::string_view text) {
  const std::string_view line = io::take_line(text);
  constexpr std::string_view kStart = "sep=";
  if (line.find_first_of("\r\n") != kStart.size() + 1 || !lower_case(line).starts_with(kStart)) return {};
  return line[kStart.size()];
}

struct Head {
  char separator = ',';
  std::vector<CsvRow> rows;
  std::exception_ptr fault;  // What cut it short.
};

Head read_head(std::string_view text, char separator, const std::string& name) {
  Head head{separator};
  size_t cells = 0;
  try {
    io::read_csv(text, separator, name, [&](const CsvRow& row) {
      head.rows.push_back(row);
      cells += row.cells.size();
      return head.rows.size() < kHeadRows && cells < 4 * io::kMaxColumns;
    });
  } catch (const UserError&) {  // Quotes look stray under the wrong separator.
    head.fault = std::current_exception();
  }
  return head;
}

Head likeliest_head(std::string_view text, const ColumnFinder& finder) {
  if (const auto separator = stated_separator(text)) return read_head(text, *separator, finder.source.name);
  Head best;
  int64_t best_score = -1;
  for (const char separator : {',', ';', '\t', '|'}) {
    Head head = read_head(text, separator, finder.source.name);
    const int64_t score = finder.plausibility(head.rows);
    if (score > best_score) best = std::move(head);
    best_score = std::max(best_score, score);
  }
  return best;
}

}  // namespace

void read_table(std::string_view text, const std::string& column, const PictureFinder& pictures,
                LabelSource& source, LabelRows& rows) {
  const ColumnFinder finder{pictures, source, column};
  const Head head = likeliest_head(text, finder);
  const std::optional<size_t> header_row = finder.find_header(head.rows);
  // A fault below a header can wait: it is of no account in a file that has no labels.
  if (head.fault && !header_row) std::rethrow_exception(head.fault);
  if (head.rows.empty()) return;

  const CsvRow header = header_row ? head.rows[*header_row] : CsvRow();
  std::vector<CsvRow> body(head.rows.begin() + (header_row ? *header_row + 1 : 0), head.rows.end());
  std::erase_if(body, [](const CsvRow& row) { return row.cells.size() < 2; });
  if (body.empty() && !header_row) body = head.rows;
  const Columns columns = finder.find_columns(header.cells, body);
  if (header_row) source.column = header.cells[columns.label];
  const size_t width = header_row ? header.cells.size() : std::max(columns.file, columns.label) + 1;

  io::read_csv(text, head.separator, source.name, [&](const CsvRow& row) {
    // Tables that were joined end to end repeat their header.
    if (row.line <= header.line || row.cells == header.cells || row.cells.size() <= columns.label)
      return true;
    if (row.cells.size() > width &&
        !std::all_of(row.cells.begin() + width, row.cells.end(), std::mem_fn(&std::string::empty))) {
      throw UserError(
          "Line {} of {} has more than the table's {} columns: {}. Put quotes around a cell that holds a "
          "'{}'.",
          row.line, source.name, width, some_of(row.cells), excerpt({&head.separator, 1}));
    }
    LabelRow labelled{columns.file < row.cells.size() ? row.cells[columns.file] : "", {}, &source, row.line};
    labelled.label = parse_cell(row.cells[columns.label], labelled);
    add_row(rows, std::move(labelled));
    return true;
  });
}

}  // namespace topgan::data
