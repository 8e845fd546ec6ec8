#include "tools/cli/operands.h"

#include <algorithm>

namespace topgan::tools {
namespace {

// Whether the word after a flag is its value. A switch takes only true, false and the like.
bool is_value_of(const Command& command, std::string flag_word, std::string_view next) {
  if (flag_word.find('=') != std::string::npos) return false;
  std::ranges::replace(flag_word, '_', '-');
  const bool is_switch = std::ranges::any_of(command.flags, [&](const Flag& flag) {
    return std::holds_alternative<Flag::Switch>(flag.type) &&
           (flag_word == "--" + flag.name || flag_word == std::string{'-', flag.letter});
  });
  return !is_switch || parse_switch(next).has_value();
}

}  // namespace

int run_command_with_operands(const Command& command, int argc, const char* const* argv,
                              const std::function<int(const Flags&, const Operands&)>& body) {
  std::vector<const char*> others = {argv[0]};
  Operands operands;
  for (int i = 1; i < argc; ++i) {
    if (argv[i][0] != '-') {
      operands.emplace_back(argv[i]);
      continue;
    }
    others.push_back(argv[i]);
    if (i + 1 < argc && is_value_of(command, argv[i], argv[i + 1])) others.push_back(argv[++i]);
  }
  return run_command(command, static_cast<int>(others.size()), others.data(),
                     [&](const Flags& flags) { return body(flags, operands); });
}

}  // namespace topgan::tools
