#include "io/dataset/faults.h"

#include <algorithm>

#include "base/printable.h"
#include "base/user_error.h"

namespace topgan::io {

void Faults::add(std::string_view name, std::string_view reason) {
  lines_.push_back(printable(concat("  ", name, ": ", reason)));
}

void Faults::settle(std::string_view data_name, bool skip_bad, size_t usable,
                    std::vector<std::string>& notes) const {
  if (lines_.empty()) return;
  std::vector<std::string> lines = lines_;
  std::ranges::sort(lines);
  const std::string list = join(lines, "\n");
  const std::string files = counted(std::ssize(lines), "file");
  if (usable == 0) throw UserError("No picture of ", data_name, " can be used:\n", list);
  if (!skip_bad) {
    throw UserError(files, " of ", data_name, " cannot be used:\n", list,
                    "\nMend or remove them, or add --skip-bad to go on without them.");
  }
  notes.push_back(concat("Skipped ", files, " that cannot be used:\n", list));
}

}  // namespace topgan::io
