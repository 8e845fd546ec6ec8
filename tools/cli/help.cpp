#include "tools/cli/help.h"

// It only lays out the help: its parser takes neither --p nor a switch whose value is optional.
#define CXXOPTS_NO_REGEX
#include <cxxopts.hpp>

#include <algorithm>

#include "base/invocation.h"
#include "base/message.h"
#include "base/printable.h"

namespace topgan::tools {

std::string placeholder(const Flag& flag) {
  if (const auto* text = std::get_if<Flag::Text>(&flag.type)) return text->placeholder;
  if (const auto* path = std::get_if<Flag::Path>(&flag.type)) return path->placeholder;
  if (std::holds_alternative<Flag::Choice>(flag.type)) return "NAME";
  if (std::holds_alternative<Flag::Size>(flag.type)) return "WxH";
  return std::holds_alternative<Flag::Integer>(flag.type) ? "N" : "X";
}

std::string description(const Flag& flag) {
  std::string text = flag.help;
  if (const auto* choice = std::get_if<Flag::Choice>(&flag.type)) text += ": " + join(choice->names, ", ");
  if (!flag.fallback.empty()) text += " (default: " + flag.fallback + ")";
  if (flag.is_repeatable) text += " (may be repeated)";
  if (!flag.alias.empty()) text += " (also --" + flag.alias + ")";
  return text;
}

std::vector<std::string> headings_of(const std::vector<Flag>& flags) {
  std::vector<std::string> headings;
  for (const Flag& flag : flags) {
    if (std::ranges::count(headings, flag.heading) == 0) headings.push_back(flag.heading);
  }
  return headings;
}

std::string help(const Command& command) {
  constexpr size_t kHelpWidth = 100;
  cxxopts::Options options(invocation(command.name), command.summary);
  for (const Flag& flag : command.flags) {
    options.add_option(
        flag.heading, flag.letter != 0 ? std::string(1, flag.letter) : "", flag.name, description(flag),
        is_switch(flag) ? cxxopts::value<bool>() : cxxopts::value<std::string>(), placeholder(flag));
  }
  options.add_options()("h,help", "Print this help")("version", "Print the version");
  options.set_width(kHelpWidth)
      .custom_help(command.operands.empty() ? "[FLAGS]" : command.operands + " [FLAGS]");
  std::vector<std::string> headings = headings_of(command.flags);
  if (std::ranges::count(headings, "") == 0) headings.insert(headings.begin(), "");  // For --help itself.
  return fmt::format("{}\nExample:\n  {} {}\n", options.help(headings), invocation(command.name),
                     command.example);
}

}  // namespace topgan::tools
