#include "data/labels/picture_labels.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/printable.h"

namespace topgan::data {
namespace {

std::string file_name_of(const LabelSource& source) {
  return source.name.substr(folder_of(source.name).size());
}

std::string path_in_set(const LabelRow& row) { return row.source->folder + normal_path(row.file); }

std::optional<Match> match_of(const LabelRow& row, std::span<const std::string_view> names,
                              const PictureFinder& finder, Matching matching) {
  if (row.file.empty()) return {};
  const std::optional<Match> match = finder.find(row.file, row.source->folder);
  // train/metadata.csv does not mean test/1.png, even if train/1.png is gone.
  const bool is_elsewhere = match && matching == Matching::kWithinFolder && !row.file.starts_with("..") &&
                            !names[match->picture].starts_with(row.source->folder);
  return is_elsewhere ? std::nullopt : match;
}

// The fault of a row that fits no picture, or several.
std::string why_unmatched(const LabelRow& row, const std::optional<Match>& match,
                          std::span<const std::string_view> names) {
  const std::string place = row.line > 0 ? row.place() : file_name_of(*row.source);
  if (row.file.empty()) return place + " has a label, but no file name";
  if (match && match->rival) {
    return fmt::format("{} labels it, but that could be {} or {}; write its whole path", place,
                       names[match->picture], names[*match->rival]);
  }
  return place + " labels it, but there is no such picture";
}

std::string why_unlabelled(const LabelRows& rows) {
  std::set<std::string> files;
  const LabelSource* previous = nullptr;
  for (const LabelRow& row : rows) {
    if (std::exchange(previous, row.source) != row.source) files.insert(file_name_of(*row.source));
  }
  return "it has no label in " + join(files, " or ");
}

}  // namespace

PictureLabels label_by_rows(const LabelRows& rows, std::span<const std::string_view> names,
                            const PictureFinder& finder, Matching matching, int64_t model_dim) {
  std::vector<std::optional<Match>> matches;
  std::vector<bool> has_whole_path(names.size());
  for (const LabelRow& row : rows) {
    const auto& match = matches.emplace_back(match_of(row, names, finder, matching));
    if (match && match->is_whole_path) has_whole_path[match->picture] = true;
  }

  PictureLabels result{.labels = std::vector<std::optional<Label>>(names.size()),
                       .lack = why_unlabelled(rows)};
  constexpr size_t kNoPicture = SIZE_MAX;
  std::vector<const LabelRow*> counted_rows;
  std::vector<size_t> pictures;
  std::set<std::string> unmatched;
  for (size_t i = 0; i < rows.size(); ++i) {
    const LabelRow& row = rows[i];
    const std::optional<Match>& match = matches[i];
    // The row of a deleted 1.png does not fall to cats/1.png, which has a row of its own.
    const bool fits = match && !match->rival && (match->is_whole_path || !has_whole_path[match->picture]);
    if (const auto* blank = std::get_if<NoLabel>(&row.label)) {
      if (fits)
        result.blanks[match->picture] = fmt::format("it has no label in {}{}", row.place(),
                                                    blank->text.empty() ? "" : ", only " + blank->text);
      continue;
    }
    if (!fits) {
      const std::string name = row.file.empty() ? row.source->name : path_in_set(row);
      if (row.line > 0 || unmatched.insert(name).second)
        result.unmatched.emplace_back(name, why_unmatched(row, match, names));
    }
    // A table's row of totals must not become a class. The Python trainer counts every entry of a
    // dataset.json.
    if (!fits && (!row.source->is_dataset_json || std::holds_alternative<ClassName>(row.label))) continue;
    counted_rows.push_back(&row);
    pictures.push_back(fits ? match->picture : kNoPicture);
  }

  std::vector<Label> labels = number_classes(counted_rows, model_dim, result.classes);
  for (size_t i = 0; i < labels.size(); ++i) {
    if (pictures[i] == kNoPicture) continue;
    std::optional<Label>& known = result.labels[pictures[i]];
    if (known && *known != labels[i]) {
      const std::string first =
          counted_rows[std::ranges::find(pictures, pictures[i]) - pictures.begin()]->place();
      const std::string second = counted_rows[i]->place();
      throw UserError("{} has two different labels, in {}. Remove one.", printable(names[pictures[i]]),
                      first == second ? first : first + " and " + second);
    }
    known = std::move(labels[i]);
  }
  return result;
}

}  // namespace topgan::data
