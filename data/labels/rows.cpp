#include "data/labels/rows.h"

#include <algorithm>
#include <span>

#include "base/printable.h"

namespace topgan::data {

std::string LabelRow::place() const {
  return line > 0 ? fmt::format("line {} of {}", line, source->name) : source->name;
}

bool has_labels(const LabelRows& rows) { return std::ranges::any_of(rows, &LabelRow::has_label); }

void add_row(LabelRows& rows, LabelRow row) {
  if (rows.size() >= kMaxLabelRows) {
    throw UserError("{} is past the limit of {} rows. Keep only those of this set's pictures.",
                    row.source->name, kMaxLabelRows);
  }
  if (row.file.size() > kMaxFileNameBytes) {
    throw UserError("The file name \"{}\" in {} is past the limit of {} bytes. Correct it there.",
                    excerpt(row.file), row.place(), kMaxFileNameBytes);
  }
  rows.push_back(std::move(row));
}

std::string excerpt(std::string_view text) {
  constexpr size_t kLongest = 80;
  if (text.size() <= kLongest) return printable(text);
  size_t end = kLongest;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;  // Not within a character.
  return printable(text.substr(0, end)) + "...";
}

std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t kShown = 10;
  std::vector<std::string> shown;
  for (const std::string& name : std::span(names).first(std::min(names.size(), kShown))) {
    shown.push_back(excerpt(name));
  }
  return join(shown, ", ") + (names.size() > kShown ? ", ..." : "");
}

}  // namespace topgan::data
