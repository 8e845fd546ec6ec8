#include <algorithm>
#include <array>

#include "data/labels/picture_labels.h"
#include "data/labels/readers.h"
#include "tests/fuzz/target.h"

namespace {

using namespace topgan::data;  // NOLINT(google-build-using-namespace)

constexpr auto kPictures = std::to_array<std::string_view>(
    {"1.png", "a.png", "b.png", "cats/a.png", "cats/e\u0301.jpg", "top/a.png"});

// Whatever is accepted must be safe to make one-hot.
void check(const PictureLabels& found) {
  const Classes& classes = found.classes;
  if (classes.dim > kMaxLabelDim || (!classes.names.empty() && std::ssize(classes.names) != classes.dim))
    std::abort();
  for (const std::optional<Label>& label : found.labels) {
    if (!label) continue;
    const auto* number = std::get_if<int64_t>(&*label);
    if (number != nullptr ? *number < 0 || *number >= classes.dim
                          : std::ssize(std::get<1>(*label)) != classes.dim)
      std::abort();
  }
}

void read_as(const std::string& name, std::string_view text) {
  const PictureFinder finder(kPictures, "photos");
  LabelSource source{name, std::string(folder_of(name))};
  LabelRows rows;
  try {
    read_label_file(text, "", finder, source, rows);
    check(label_by_rows(rows, kPictures, finder, Matching::kAnywhere, /*model_dim=*/0));
  } catch (const topgan::UserError&) {
    return;
  }
}

}  // namespace

// The input's lines serve as the names of files, and the whole as a table and as JSON.
void feed(std::string_view input) {
  std::vector<std::string_view> names;
  for (size_t start = 0; start < input.size(); start += names.back().size() + 1) {
    names.push_back(input.substr(start, input.find('\n', start) - start));
  }
  std::ranges::sort(names);
  try {
    check(label_by_subfolders(names));
  } catch (const topgan::UserError&) {  // NOLINT(bugprone-empty-catch): only splits, which are refused.
  }
  PictureFinder(names, "photos").find("a", "top/");

  const std::string text = decode(input, "", "input");
  read_as("labels.csv", text);
  read_as("top/labels.json", text);
}
