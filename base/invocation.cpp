#include "base/invocation.h"

#include <algorithm>
#include <cctype>
#include <cerrno>

#include "base/text.h"

namespace topgan {

std::string shell_word(std::string_view word) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("-_=./,:+@").find(letter) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

std::string invocation(std::string_view command) {
  // `topgan` gives a command its own name, a space and the command's name as argv[0].
  const std::string_view program = program_invocation_name;
  const size_t name_start = program.find_last_of("/ ") + 1;
  const std::string_view before = program.substr(0, name_start);
  if (command.empty()) command = program.substr(name_start);
  if (before.ends_with(' ')) return concat(shell_word(before.substr(0, before.size() - 1)), ' ', command);
  return shell_word(concat(before, command));
}

}  // namespace topgan
