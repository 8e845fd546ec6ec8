#include "tools/cli/command.h"

#include <c10/util/Exception.h>
#include <torch/version.h>

// Its regular expressions are slow to compile, and match neither long values nor line breaks.
#define CXXOPTS_NO_REGEX
#include <cxxopts.hpp>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "base/home.h"
#include "base/invocation.h"
#include "base/printable.h"
#include "tools/cli/version.h"

namespace topgan::tools {
namespace {

constexpr size_t kHelpWidth = 100;

bool is_switch(const Flag& flag) { return std::holds_alternative<Flag::Switch>(flag.type); }

std::string placeholder(const Flag& flag) {
  if (const auto* text = std::get_if<Flag::Text>(&flag.type)) return text->placeholder;
  if (const auto* path = std::get_if<Flag::Path>(&flag.type)) return path->placeholder;
  if (std::holds_alternative<Flag::Choice>(flag.type)) return "NAME";
  return std::holds_alternative<Flag::Integer>(flag.type) ? "N" : "X";
}

std::string description(const Flag& flag) {
  std::string text = flag.help;
  if (const auto* choice = std::get_if<Flag::Choice>(&flag.type)) text += ": " + join(choice->names, ", ");
  if (!flag.fallback.empty()) text += " (default: " + flag.fallback + ")";
  return text;
}

// For parsing, every flag takes text, which Flags then checks. The help shows switches without a value.
enum class Use : uint8_t { kParsing, kHelp };

cxxopts::Options declare(const Command& command, Use use) {
  cxxopts::Options options(invocation(command.name), command.summary);
  for (const Flag& flag : command.flags) {
    const auto value =
        use == Use::kHelp && is_switch(flag) ? cxxopts::value<bool>() : cxxopts::value<std::string>();
    options.add_option(flag.heading, flag.letter != 0 ? std::string(1, flag.letter) : "", flag.name,
                       description(flag), value, placeholder(flag));
  }
  return options;
}

std::string help(const Command& command) {
  cxxopts::Options options = declare(command, Use::kHelp);
  options.add_options()("h,help", "Print this help")("version", "Print the version");
  options.set_width(kHelpWidth)
      .custom_help(command.operands.empty() ? "[FLAGS]" : command.operands + " [FLAGS]");
  std::vector<std::string> headings = {""};
  for (const Flag& flag : command.flags) {
    if (std::ranges::count(headings, flag.heading) == 0) headings.push_back(flag.heading);
  }
  return concat(options.help(headings), "\nExample:\n  ", invocation(command.name), " ", command.example,
                "\n");
}

std::string version() {
  return "topgan " TOPGAN_VERSION "\nLibTorch " TORCH_VERSION "\n" +
         (describe_computing != nullptr ? describe_computing()
                                        : "CUDA, NCCL and kernels: none in this command\n");
}

// The flag that `-n` or `--name` stands for.
const Flag& named_flag(const Command& command, const std::string& word) {
  if (word.size() == 2) {
    const auto found = std::ranges::find(command.flags, word[1], &Flag::letter);
    if (found != command.flags.end()) return *found;
  }
  return Flags(command.flags).describe(word.substr(word.starts_with("--") ? 2 : 1));
}

// Rewrites what cxxopts can't parse: a switch whose value is optional, and a one-letter name such as --p.
std::vector<std::string> with_explicit_values(const Command& command,
                                              const std::vector<std::string>& arguments) {
  std::vector<std::string> words = {command.name};
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string& word = *next++;
    if (!word.starts_with('-')) {
      throw UserError("\"", word, "\" belongs to no flag. Write --flag=value, and put quotes around a value ",
                      "with spaces.");
    }
    const size_t equals = word.find('=');
    const Flag& flag = named_flag(command, word.substr(0, equals));
    words.push_back((flag.name.size() == 1 ? "-" : "--") + flag.name);
    if (equals != std::string::npos) {
      words.push_back(word.substr(equals + 1));
    } else if (next != arguments.end() && !next->starts_with(is_switch(flag) ? "-" : "--")) {
      words.push_back(*next++);
    } else {
      if (!is_switch(flag)) throw UserError("--", flag.name, " needs a value: ", description(flag), ".");
      words.emplace_back("true");
    }
  }
  return words;
}

void warn_of_overridden(const std::string& name, const std::vector<FlagValue>& values) {
  std::vector<std::string> overridden;
  for (const FlagValue& value : values) {
    if (value != values.back()) overridden.push_back(flag_argument(name, value));
  }
  if (overridden.empty()) return;
  std::cerr << concat("Warning: --", name, " is given more than once. Only the last, ",
                      flag_argument(name, values.back()), ", is applied, and not ", join(overridden, " or "),
                      ".\n");
}

// A program that leaves ~ alone may have put the user's files there.
void warn_of_literal_tilde(const Flag& flag, const std::string& typed) {
  if (std::error_code absent; expand_home(typed) == typed || !std::filesystem::exists(typed, absent)) return;
  std::cerr << concat("Warning: --", flag.name, "=", typed, " means ", expand_home(typed),
                      ". There is also a ./", typed, "; write it that way if you mean that one.\n");
}

}  // namespace

Flags parse_arguments(const Command& command, const std::vector<std::string>& arguments) {
  const std::vector<std::string> words = with_explicit_values(command, arguments);
  std::vector<const char*> pointers(words.size());
  std::ranges::transform(words, pointers.begin(), &std::string::c_str);
  const auto parsed = declare(command, Use::kParsing).parse(static_cast<int>(words.size()), pointers.data());
  Flags flags(command.flags);
  std::map<std::string, std::vector<FlagValue>> values;
  for (const auto& argument : parsed.arguments()) {
    const Flag& flag = flags.describe(argument.key());
    flags.set(flag.name, argument.value());
    values[flag.name].push_back(flags.given().at(flag.name));
    if (std::holds_alternative<Flag::Path>(flag.type)) warn_of_literal_tilde(flag, argument.value());
  }
  for (const auto& [name, all] : values) warn_of_overridden(name, all);
  return flags;
}

int run_command(const Command& command, int argc, const char* const* argv,
                const std::function<int(const Flags&)>& body) {
  const PrintableOutput output(std::cout);
  const PrintableOutput errors(std::cerr);
  const auto fail = [](const char* message, int status) {
    std::cout.flush();
    std::cerr << concat("Error: ", message, "\n");
    return status;
  };
  try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    const auto asks = [&](const char* word) { return std::ranges::count(arguments, word) > 0; };
    if (asks("--help") || asks("-h")) {
      std::cout << help(command);
    } else if (asks("--version")) {
      std::cout << version();
    } else {
      return body(parse_arguments(command, arguments));
    }
    return 0;
  } catch (const UserError& error) {
    return fail(error.what(), UserError::kExitStatus);
  } catch (const c10::Error& error) {
    return fail(error.what_without_backtrace(), 1);
  } catch (const std::exception& error) {
    return fail(error.what(), 1);
  }
}

}  // namespace topgan::tools
