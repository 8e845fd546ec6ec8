#pragma once

#include <string>
#include <vector>

#include "base/message.h"

namespace topgan::data {

// The files and labels of a data set that cannot be used, gathered so that the user learns of all at once.
class Faults {
 public:
  void add(std::string_view name, std::string_view reason);

  // For a file that may be sound, and that this machine alone can't read. It is never skipped.
  void add_undecodable(std::string_view name, std::string_view reason);

  // A sentence on what may be behind many of them.
  void advise(std::string_view advice) { advice_ = advice; }

  // Throws a UserError that names them all, unless they may be skipped and some usable pictures remain: then
  // it adds them to the notes.
  void settle(std::string_view data_name, bool skip_bad, size_t usable, Messages& notes) const;

 private:
  std::vector<std::string> lines_;
  std::vector<std::string> undecodable_;
  std::string advice_;
};

}  // namespace topgan::data
