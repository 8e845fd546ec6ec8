#include "inference/seeds.h"

#include <optional>
#include <sstream>

#include "base/user_error.h"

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
      throw UserError(flag, " takes numbers from 0 to ", UINT32_MAX,
                      " and rising ranges, as in 0-9,85, not \"", item, "\".");
    }
    if (seeds.size() + (*last - *first) >= kMaxSeeds) {
      throw UserError(flag, " lists more than ", kMaxSeeds, " seeds. Split them over several commands.");
    }
    for (uint64_t seed = *first; seed <= *last; ++seed) seeds.push_back(static_cast<uint32_t>(seed));
  }
  return seeds;
}

}  // namespace topgan::inference
