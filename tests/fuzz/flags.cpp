#include "base/flags.h"

#include "tests/fuzz/target.h"

// The input is NAME=VALUE. A value that is accepted must come back from its own text.
void feed(std::string_view input) {
  using topgan::Flag;
  static const std::vector<Flag> table{{"switch", Flag::Switch{}},
                                       {"integer", Flag::Integer{-5, 1000}},
                                       {"real", Flag::Real{}},
                                       {"text", Flag::Text{}},
                                       {"one-of", Flag::Choice{{"first", "second"}}}};
  const std::string_view name = input.substr(0, input.find('='));
  topgan::Flags flags(table);
  flags.set(name, input.substr(input.find('=') + 1));
  const auto value = flags.value(name);
  flags.set(name, topgan::flag_text(*value));
  if (flags.value(name) != value) throw std::logic_error("the value changed");
}
