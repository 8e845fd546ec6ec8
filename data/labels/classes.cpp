#include "data/labels/classes.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "base/printable.h"
#include "base/unicode.h"
#include "data/labels/class_names.h"

namespace topgan::data {
namespace {

using Rows = std::span<const LabelRow* const>;

// Empty for a number or a vector.
std::string_view text_of(const LabelRow& row) {
  if (const auto* name = std::get_if<ClassName>(&row.label)) return name->text;
  if (const auto* cell = std::get_if<Cell>(&row.label)) return cell->text;
  return {};
}

// 0 for a class.
int64_t length_of(const LabelRow& row) {
  const auto* vector = std::get_if<std::vector<float>>(&row.label);
  return vector != nullptr ? std::ssize(*vector) : 0;
}

// 3 may be written 3.0, or 3e0.
std::optional<double> whole_number(std::string_view text) {
  const std::optional<double> number = parse_number<double>(text);
  return number && std::isfinite(*number) && *number == std::floor(*number) ? number : std::nullopt;
}

std::string_view without_zero_fraction(std::string_view number) {
  const size_t last = number.find_last_not_of('0');
  return last != std::string_view::npos && last > 0 && number[last] == '.' ? number.substr(0, last) : number;
}

// Such as 0.5, 1,234 or 0 3 7.
bool is_numeric(std::string_view text) {
  return whole_number(text) ||
         (text.find_first_of("0123456789") != std::string_view::npos &&
          (parse_number<double>(text) || text.find_first_not_of("0123456789., ;") == std::string_view::npos));
}

void check_one_kind(Rows rows) {
  const LabelRow* first_typed = nullptr;  // A cell goes with JSON's numbers or with its names.
  for (const LabelRow* row : rows) {
    const LabelRow* other = length_of(*row) != length_of(*rows[0]) ? rows[0] : nullptr;
    if (!std::holds_alternative<Cell>(row->label)) {
      if (first_typed == nullptr) first_typed = row;
      if (row->label.index() != first_typed->label.index()) other = first_typed;
    }
    if (other == nullptr) continue;
    throw UserError(
        "In {}, {} has another kind of label than {}. Make all class numbers, all names, or all lists of one "
        "length.",
        row->place(), excerpt(row->file), excerpt(other->file));
  }
}

std::string checked_name(std::string_view text, const std::function<std::string()>& place) {
  // NFC leaves at least a third of a text.
  std::string name = to_nfc(text.substr(0, 4 * kMaxClassNameBytes));
  if (name.size() > kMaxClassNameBytes) {
    throw UserError(
        "The label \"{}\" in {} is past the limit of {} bytes for a class's name. Shorten it, or choose "
        "another column "
        "with --label-column.",
        excerpt(text), place(), kMaxClassNameBytes);
  }
  return name;
}

void check_printable(const std::string& name, const std::string& place) {
  if (!name.empty() && printable(name) == name) return;
  throw UserError(
      "The class name \"{}\" in {} is empty, or holds a line break or another control character. Retype it.",
      excerpt(name), place);
}

void keep_names(std::vector<std::string> names, Classes& classes) {
  classes.dim = std::ssize(names);
  size_t bytes = 0;
  size_t longest = 0;
  for (const std::string& name : names) {
    bytes += name.size();
    longest = std::max(longest, name.size());
  }
  if (longest <= kMaxClassNameBytes && bytes <= kMaxClassNamesBytes) {
    classes.names = std::move(names);
    return;
  }
  classes.warnings.push_back(
      fmt::format("The classes are known by their numbers alone, since their names are past the limit of "
                  "{} bytes each and {} MiB in all. Shorten them to keep them.",
                  kMaxClassNameBytes, kMaxClassNamesBytes >> 20));
}

struct Members {
  const LabelRow* first = nullptr;
  int64_t count = 0;
  int64_t number = 0;
};

// One stray word would turn a column of numbers into names, and give every class another number.
void check_words_among_numbers(const std::map<std::string, Members>& members, int64_t rows,
                               Classes& classes) {
  int64_t numbers = 0;
  const Members* rarest = nullptr;
  for (const auto& [name, member] : members) {
    if (whole_number(name)) {
      numbers += member.count;
    } else if (rarest == nullptr || member.count < rarest->count) {
      rarest = &member;
    }
  }
  if (rarest == nullptr || 2 * numbers <= rows || !std::holds_alternative<Cell>(rarest->first->label)) return;
  const std::string found = fmt::format("Most labels are whole numbers, but {} has \"{}\"",
                                        rarest->first->place(), excerpt(text_of(*rarest->first)));
  if (rarest->count == 1) throw UserError("{}. Make it a number too, or empty it and add --skip-bad.", found);
  classes.warnings.push_back(found +
                             ", so all are taken as names. For class numbers, correct or empty such cells.");
}

// `are_numbers` makes one class of 2019 and 2019.0.
std::vector<Label> number_by_name(Rows rows, bool are_numbers, Classes& classes) {
  std::map<std::string, Members> members;
  std::vector<const Members*> row_classes;
  for (const LabelRow* row : rows) {
    const auto* const number = are_numbers ? std::get_if<int64_t>(&row->label) : nullptr;
    const std::string text = number != nullptr ? std::to_string(*number) : std::string(text_of(*row));
    if (text.empty()) {
      throw UserError("{} has class numbers, but other label files have names. Make them all of one kind.",
                      row->source->name);
    }
    const auto place = [&] { return row->place(); };
    std::string name = checked_name(are_numbers ? without_zero_fraction(text) : text, place);
    const auto [entry, is_new] = members.try_emplace(std::move(name), Members{row});
    if (is_new) check_printable(entry->first, row->place());
    if (std::ssize(members) > kMaxLabelDim) {
      throw UserError("{} is past the limit of {} classes. Choose another column with --label-column.",
                      row->source->name, kMaxLabelDim);
    }
    ++entry->second.count;
    row_classes.push_back(&entry->second);
  }
  check_words_among_numbers(members, std::ssize(rows), classes);

  std::vector<std::string> names;
  for (const auto& [name, member] : members) names.push_back(name);
  const std::vector<int64_t> numbers = name_classes(names, classes);
  for (size_t i = 0; i < names.size(); ++i) members[names[i]].number = numbers[i];
  std::vector<Label> labels;
  for (const Members* member : row_classes) labels.emplace_back(member->number);
  return labels;
}

// The rows' numbers, or nothing if their labels are names.
std::optional<std::vector<double>> numbers_of(Rows rows) {
  std::vector<double> numbers;
  const LabelRow* unclear = nullptr;
  for (const LabelRow* row : rows) {
    if (const auto* given = std::get_if<int64_t>(&row->label)) {
      numbers.push_back(static_cast<double>(*given));
    } else if (std::holds_alternative<ClassName>(row->label) || !is_numeric(text_of(*row))) {
      return {};
    } else if (const auto number = whole_number(text_of(*row))) {
      numbers.push_back(*number);
    } else if (unclear == nullptr) {
      unclear = row;
    }
  }
  if (unclear == nullptr) return numbers;
  throw UserError(
      "The label \"{}\" in {} is neither a whole number nor a name. Write a class number in digits alone, a "
      "vector in "
      "brackets, as in [0.5] or [0.2, 0.8], or a name with a letter in it.",
      excerpt(text_of(*unclear)), unclear->place());
}

// Takes the "class_names" that stand beside numbers or vectors. Those past the last class in use are left
// out, since the Python trainer would not count them.
void take_given_names(Rows rows, Classes& classes) {
  const LabelSource* giver = nullptr;
  const LabelSource* previous = nullptr;
  for (const LabelRow* row : rows) {
    if (std::exchange(previous, row->source) == row->source || row->source->class_names.empty()) continue;
    if (giver != nullptr && giver->class_names != row->source->class_names) {
      throw UserError("{} and {} have different \"class_names\". Make them the same.", giver->name,
                      row->source->name);
    }
    giver = row->source;
  }
  if (giver == nullptr) return;
  if (!text_of(*rows[0]).empty()) {
    throw UserError(
        "{} has \"class_names\", but its labels are names already. Remove the list, or make the labels "
        "numbers.",
        giver->name);
  }
  if (std::ssize(giver->class_names) < classes.dim) {
    throw UserError(
        "{} has {} \"class_names\", but its labels need {}. Give a name for each class, from 0 on.",
        giver->name, giver->class_names.size(), classes.dim);
  }
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const std::string& text : std::span(giver->class_names).first(classes.dim)) {
    names.push_back(checked_name(text, [&] { return giver->name; }));
    check_printable(names.back(), giver->name);
    if (!seen.insert(names.back()).second) {
      throw UserError("{} has \"{}\" twice in \"class_names\". Rename one.", giver->name, excerpt(text));
    }
  }
  keep_names(std::move(names), classes);
}

std::vector<Label> number_by_value(Rows rows, const std::vector<double>& numbers, int64_t model_dim,
                                   Classes& classes) {
  const std::set<double> used(numbers.begin(), numbers.end());
  const double lowest = *used.begin();
  const double highest = *used.rbegin();
  const bool is_mostly_empty = highest + 1 > 2 * static_cast<double>(used.size());
  const bool are_cells =
      std::ranges::all_of(rows, [](const LabelRow* row) { return !text_of(*row).empty(); });
  // The Python trainer takes JSON's numbers as they are, so a small gap among them is kept.
  constexpr double kHarmlessGap = 10;
  const bool has_wide_gap =
      highest + 1 - static_cast<double>(used.size()) > kHarmlessGap &&
      std::ranges::all_of(rows, [](const LabelRow* row) { return row->source->class_names.empty(); });
  const bool fits_model = highest + 1 == static_cast<double>(model_dim);
  if (lowest < 0 || highest >= kMaxLabelDim ||
      (is_mostly_empty && !fits_model && (are_cells || has_wide_gap))) {
    std::vector<Label> labels = number_by_name(rows, /*are_numbers=*/true, classes);
    classes.notes.push_back(fmt::format(
        "The labels, from {} to {}, are taken as names, since as class numbers {}.", lowest, highest,
        lowest < 0        ? "none could be negative"
        : is_mostly_empty ? "they would leave most classes empty"
                          : "they would be too high"));
    return labels;
  }
  classes.dim = static_cast<int64_t>(highest) + 1;
  std::vector<Label> labels;
  for (const double number : numbers) labels.emplace_back(static_cast<int64_t>(number));
  return labels;
}

}  // namespace

std::vector<Label> number_classes(Rows rows, int64_t model_dim, Classes& classes) {
  if (rows.empty()) return {};
  check_one_kind(rows);
  std::vector<Label> labels;
  if (length_of(*rows[0]) > 0) {
    classes.dim = length_of(*rows[0]);
    for (const LabelRow* row : rows) labels.emplace_back(std::get<std::vector<float>>(row->label));
  } else if (const auto numbers = numbers_of(rows)) {
    labels = number_by_value(rows, *numbers, model_dim, classes);
  } else {
    labels = number_by_name(rows, /*are_numbers=*/false, classes);
  }
  take_given_names(rows, classes);
  return labels;
}

std::vector<int64_t> name_classes(std::span<const std::string> spellings, Classes& classes) {
  auto [names, numbers] = number_names(spellings);
  std::vector<std::string> merged;
  for (size_t i = 0; i < spellings.size(); ++i) {
    const std::string& name = names[numbers[i]];
    if (spellings[i] != name) merged.push_back(fmt::format("\"{}\" as \"{}\"", spellings[i], name));
  }
  if (!merged.empty())
    classes.notes.push_back(
        fmt::format("Case and spaces don't make another class, so this reads {}.", some_of(merged)));
  keep_names(std::move(names), classes);
  return std::move(numbers);
}

}  // namespace topgan::data
