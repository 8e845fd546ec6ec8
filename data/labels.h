// Labels, from dataset.json or from the names of subfolders.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "data/faults.h"

namespace topgan::data {

inline constexpr int64_t kMaxLabelDim = 100'000;

// A class number, or a vector that is used as it is.
using Label = std::variant<int64_t, std::vector<float>>;

// Labels by the names of their files. All are class numbers, or all are vectors of one length.
class LabelIndex {
 public:
  // Adds the labels of a dataset.json, whose names are relative to the folder in `name`. Throws UserError.
  void add_json(std::string_view contents, const std::string& name);

  // Makes a class of each subfolder, below the folder that all the files share. Returns their names, in
  // order.
  std::vector<std::string> add_subfolders(std::span<const std::string_view> names);

  // The length of a label's vector; 0 without labels.
  int64_t dim() const { return dim_; }

  const Label* find(const std::string& name) const;

  // Reports each label whose file is not among `names`, which are sorted.
  void report_strays(std::span<const std::string_view> names, Faults& faults) const;

 private:
  void add(const std::string& name, Label label);

  std::unordered_map<std::string, Label> labels_;
  int64_t dim_ = 0;
};

}  // namespace topgan::data
