#include "data/faults.h"

#include <algorithm>

#include "base/errors.h"
#include "base/printable.h"

namespace topgan::data {

void Faults::add(std::string_view name, std::string_view reason) {
  lines_.push_back(printable(fmt::format("  {}: {}", name, reason)));
}

void Faults::settle(std::string_view data_name, bool skip_bad, size_t usable, Messages& notes) const {
  if (lines_.empty()) return;
  std::vector<std::string> lines = lines_;
  std::ranges::sort(lines);
  if (!advice_.empty() && (usable == 0 || !skip_bad)) lines.push_back(advice_);
  const std::string list = join(lines, "\n");
  const std::string files = counted(std::ssize(lines_), "file");
  if (usable == 0) throw UserError("No picture of {} can be used:\n{}", data_name, list);
  if (!skip_bad) {
    throw UserError(
        "{} of {} cannot be used:\n{}\nMend or remove them, or add --skip-bad to go on without them.", files,
        data_name, list);
  }
  notes.push_back(note("Skipped {} that cannot be used:\n{}", files, list));
}

}  // namespace topgan::data
