#include "inference/number_text.h"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <sstream>

#include "base/errors.h"
#include "io/hash.h"

namespace topgan::inference {
namespace {

std::optional<uint32_t> parse_seed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return parse_number<uint32_t>(text);
}

}  // namespace

std::vector<uint32_t> parse_seeds(std::string_view list, std::string_view flag) {
  std::vector<uint32_t> seeds;
  std::istringstream items{std::string(list)};
  for (std::string item; std::getline(items, item, ',');) {
    const size_t dash = item.find('-');
    const auto first = parse_seed(item.substr(0, dash));
    const auto last = dash == std::string::npos ? first : parse_seed(item.substr(dash + 1));
    if (!first || !last || *first > *last) {
      throw UserError("{} takes numbers from 0 to {} and rising ranges, as in 0-9,85, not \"{}\".", flag,
                      UINT32_MAX, item);
    }
    if (seeds.size() + (*last - *first) >= kMaxSeeds) {
      throw UserError("{} lists more than {} seeds. Split them over several commands.", flag, kMaxSeeds);
    }
    for (uint64_t seed = *first; seed <= *last; ++seed) seeds.push_back(static_cast<uint32_t>(seed));
  }
  return seeds;
}

std::string python_number(double number) {
  const bool fixed = number == 0 || (std::abs(number) >= 1e-4 && std::abs(number) < 1e16);
  std::array<char, 32> digits{};
  const std::string text(digits.begin(),
                         std::to_chars(digits.begin(), digits.end(), number,
                                       fixed ? std::chars_format::fixed : std::chars_format::scientific)
                             .ptr);
  return fixed && text.find('.') == std::string::npos ? text + ".0" : text;
}

std::string listed_in_name(const std::vector<uint32_t>& numbers, const std::string& separator) {
  constexpr size_t kLongest = 100;
  constexpr size_t kKept = 40;
  std::string list = join(numbers, separator);
  if (list.size() <= kLongest) return list;
  return fmt::format("{}{}etc{}{}", list.substr(0, list.rfind(separator, kKept)), separator, separator,
                     io::digest_of(list).hex().substr(0, 8));
}

}  // namespace topgan::inference
