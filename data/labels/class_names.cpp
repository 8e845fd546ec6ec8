#include "data/labels/class_names.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "base/text.h"
#include "base/unicode.h"

namespace topgan::data {
namespace {

std::tuple<bool, double, std::string> rank_of(const std::string& name) {
  const std::optional<double> value = parse_number<double>(name);
  const bool is_number = value && std::isfinite(*value);
  return {!is_number, is_number ? *value : 0, name};
}

// A set of glyphs has A and a on purpose. A column of M, m, F and f does not.
bool is_alphabet(std::span<const std::string> spellings) {
  constexpr size_t kFewestPairs = 10;
  const auto starts_character = [](unsigned char byte) { return (byte & 0xC0) != 0x80; };
  std::set<std::string> letters;
  std::set<std::string> keys;
  for (const std::string& name : spellings) {
    if (std::ranges::count_if(name, starts_character) != 1) continue;
    letters.insert(name);
    keys.insert(class_key(name));
  }
  return letters.size() >= keys.size() + kFewestPairs;
}

}  // namespace

std::string class_key(std::string_view name) { return fold_case(trimmed(name)); }

NumberedNames number_names(std::span<const std::string> spellings) {
  const bool keeps_case = is_alphabet(spellings);
  std::vector<std::string> keys;
  std::map<std::string, std::string> name_of_key;
  for (const std::string& spelling : spellings) {
    const std::string name(trimmed(spelling).empty() ? spelling : trimmed(spelling));
    keys.push_back(keeps_case ? name : class_key(name));
    std::string& chosen = name_of_key.try_emplace(keys.back(), name).first->second;
    chosen = std::min(chosen, name);
  }
  NumberedNames numbered;
  for (const auto& [key, name] : name_of_key) numbered.names.push_back(name);
  std::ranges::sort(numbered.names, {}, rank_of);
  for (const std::string& key : keys) {
    const auto place = std::ranges::lower_bound(numbered.names, rank_of(name_of_key[key]), {}, rank_of);
    numbered.numbers.push_back(place - numbered.names.begin());
  }
  return numbered;
}

NumberedNames match_names(const std::vector<std::string>& names, const std::vector<std::string>& of_model) {
  constexpr int64_t kOpen = -1;
  NumberedNames matched{of_model, std::vector<int64_t>(names.size(), kOpen)};
  std::vector<bool> is_taken(of_model.size());
  const auto match_by = [&](std::string (*key_of)(std::string_view)) {
    std::multimap<std::string, int64_t> left;
    for (int64_t number = 0; number < std::ssize(of_model); ++number) {
      if (!is_taken[number]) left.emplace(key_of(of_model[number]), number);
    }
    for (size_t i = 0; i < names.size(); ++i) {
      const auto [first, last] = left.equal_range(key_of(names[i]));
      if (matched.numbers[i] != kOpen || first == last) continue;
      matched.numbers[i] = first->second;
      matched.names[first->second] = names[i];
      is_taken[first->second] = true;
      left.erase(first);
    }
  };
  match_by([](std::string_view name) { return std::string(name); });
  match_by(class_key);
  if (names.size() == of_model.size()) match_by([](std::string_view) { return std::string(); });
  if (std::ranges::count(matched.numbers, kOpen) == 0) return matched;
  matched.names = names;
  std::iota(matched.numbers.begin(), matched.numbers.end(), 0);
  return matched;
}

}  // namespace topgan::data
