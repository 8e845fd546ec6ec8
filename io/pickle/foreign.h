// The classes and functions that a pickle names, and that no model needs. Python would import and call them.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "io/pickle/value.h"

namespace topgan::io::pickle {

class ForeignNames {
 public:
  // For a Pickle to call with each global, and with each call of one.
  void note(const Value& value);

  // Continues a sentence that begins with the file's name.
  std::optional<std::string> warning() const;

 private:
  void note_global(const Value& global);
  void look_into_storage(std::string_view bytes);

  std::set<std::string> commands_;  // Those known to run programs or code, or to reach files or the network.
  std::set<std::string> others_;
  std::set<const char*> storages_seen_;
};

}  // namespace topgan::io::pickle
