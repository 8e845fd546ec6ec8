// Which names are one class, and which number each class gets.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace topgan::data {

// Alike for names that differ only by case, or by spaces round them.
std::string class_key(std::string_view name);

struct NumberedNames {
  std::vector<std::string> names;  // Of the classes.
  std::vector<int64_t> numbers;    // For each of the names that were given.
};

// Names with one key are one class, unless they are the letters of an alphabet. Numbers come first, by their
// values, and then the other names as text.
NumberedNames number_names(std::span<const std::string> spellings);

// Gives each class the number that it has among a model's names. Renamed classes take the numbers that are
// left, in their order. Classes that don't fit the model keep their own numbers.
NumberedNames match_names(const std::vector<std::string>& names, const std::vector<std::string>& of_model);

}  // namespace topgan::data
