#include "base/invocation.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <filesystem>

#include "base/printable.h"
#include "base/text.h"

namespace topgan {
namespace {

bool is_plain(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         std::string_view("-_=./,:+@").find(letter) != std::string_view::npos;
}

// Not every sh has $'…'. Line breaks at the end stand outside, since $(…) would drop them.
std::string printed_by_shell(std::string_view word) {
  const size_t length = word.find_last_not_of('\n') + 1;
  std::string format;
  for (const char letter : word.substr(0, length)) {
    const bool is_safe = is_plain(letter) && (!format.empty() || letter != '-');
    format += is_safe ? std::string(1, letter) : fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
  }
  return fmt::format("\"$(printf '{}'){}\"", format, word.substr(length));
}

// `topgan` gives a command its own name, a space and the command's name as argv[0].
std::string invocation_as(std::string_view program, std::string_view command) {
  const size_t name_start = program.find_last_of("/ ") + 1;
  const std::string_view before = program.substr(0, name_start);
  if (command.empty()) command = program.substr(name_start);
  if (before.ends_with(' '))
    return fmt::format("{} {}", shell_word(before.substr(0, before.size() - 1)), command);
  return shell_word(fmt::format("{}{}", before, command));
}

}  // namespace

std::string shell_word(std::string_view word) {
  if (std::ranges::all_of(word, is_plain)) return std::string(word);
  if (printable(word) != word) return printed_by_shell(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

std::string invocation(std::string_view command) { return invocation_as(program_invocation_name, command); }

std::string absolute_invocation() {
  const std::filesystem::path program = program_invocation_name;
  return invocation_as((program.has_parent_path() ? absolute(program) : program).native(), {});
}

}  // namespace topgan
