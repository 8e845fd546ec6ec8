#include "data/faults.h"

#include <algorithm>

#include "base/errors.h"
#include "base/printable.h"

namespace topgan::data {

void Faults::add(std::string_view name, std::string_view reason) {
  lines_.push_back(printable(fmt::format("  {}: {}", name, reason)));
}

void Faults::add_undecodable(std::string_view name, std::string_view reason) {
  add(name, reason);
  undecodable_.push_back(lines_.back());
}

void Faults::settle(std::string_view data_name, bool skip_bad, size_t usable, Messages& notes) const {
  if (lines_.empty()) return;
  std::vector<std::string> lines = lines_;
  std::ranges::sort(lines);
  if (!advice_.empty() && (usable == 0 || !skip_bad)) lines.push_back(advice_);
  const std::string list = join(lines, "\n");
  const std::string files = counted(std::ssize(lines_), "file");
  if (usable == 0) throw UserError("No picture of {} can be used:\n{}", data_name, list);
  if (!undecodable_.empty()) {
    throw UserError(
        "{} of {} cannot be used:\n{}\n--skip-bad does not skip pictures that only lack a decoder. Install "
        "it, or "
        "move them out of the set.",
        counted(std::ssize(skip_bad ? undecodable_ : lines_), "file"), data_name,
        skip_bad ? join(undecodable_, "\n") : list);
  }
  if (!skip_bad) {
    throw UserError(
        "{} of {} cannot be used:\n{}\nMend or remove them, or add --skip-bad to go on without them.", files,
        data_name, list);
  }
  notes.push_back(note("Skipped {} that cannot be used:\n{}", files, list));
}

}  // namespace topgan::data
