#include "inference/file_names.h"

#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "io/hash.h"

namespace topgan::inference {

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
  return concat(list.substr(0, list.rfind(separator, kKept)), separator, "etc", separator,
                io::digest_of(list).hex().substr(0, 8));
}

}  // namespace topgan::inference
