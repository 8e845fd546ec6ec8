#include "data/labels.h"

#include <algorithm>

#include "tests/fuzz/target.h"

// The input serves as a dataset.json, and its lines as the names of files.
void feed(std::string_view input) {
  std::vector<std::string_view> names;
  for (size_t start = 0; start < input.size(); start += names.back().size() + 1) {
    names.push_back(input.substr(start, input.find('\n', start) - start));
  }
  std::ranges::sort(names);
  topgan::data::LabelIndex().add_subfolders(names);

  topgan::data::LabelIndex labels;
  labels.add_json(input, "top/dataset.json");
  topgan::data::Faults faults;
  labels.report_strays(names, faults);
}
