#include "data/labels.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include "base/errors.h"
#include "io/json.h"

namespace topgan::data {
namespace {

using nlohmann::json;

std::string excerpt(const json& value) {
  constexpr size_t kLongest = 80;
  return value.dump(-1, ' ', true).substr(0, kLongest);
}

std::optional<Label> parse_label(const json& value) {
  if (value.is_number()) {
    const auto number = value.get<double>();
    if (number < 0 || number >= kMaxLabelDim || number != std::floor(number)) return {};
    return static_cast<int64_t>(number);
  }
  if (!value.is_array() || value.empty() || std::ssize(value) > kMaxLabelDim) return {};
  std::vector<float> vector;
  for (const json& item : value) {
    if (!item.is_number() || std::abs(item.get<double>()) > std::numeric_limits<float>::max()) return {};
    vector.push_back(item.get<float>());
  }
  return vector;
}

std::string_view folder_of(std::string_view name) { return name.substr(0, name.rfind('/') + 1); }

// 0 for a class number.
int64_t length_of(const Label& label) {
  const auto* vector = std::get_if<std::vector<float>>(&label);
  return vector != nullptr ? std::ssize(*vector) : 0;
}

}  // namespace

void LabelIndex::add_json(std::string_view contents, const std::string& name) {
  const json document = io::parse_json(contents, name);
  const auto malformed = [&](std::string_view found) {
    return UserError("{} has {}. It must be {{\"labels\": [[\"a.png\", 0], ...]}} or {{\"labels\": null}}.",
                     name, found);
  };
  const auto add_entry = [&](std::string file, const json& value) {
    std::optional<Label> label = parse_label(value);
    if (!label) {
      throw UserError(
          "{} gives {} the label {}. A label must be a whole number from 0 to {}, or a list of numbers.",
          name, file, excerpt(value), kMaxLabelDim - 1);
    }
    std::ranges::replace(file, '\\', '/');
    add(fmt::format("{}{}", folder_of(name), std::filesystem::path(file).lexically_normal().native()),
        *std::move(label));
  };

  if (!document.contains("labels")) throw malformed("no \"labels\"");
  const json& entries = document["labels"];
  if (entries.is_object()) {
    for (const auto& [file, value] : entries.items()) add_entry(file, value);
  } else {
    for (const json& entry : entries) {
      if (!entry.is_array() || entry.size() != 2 || !entry[0].is_string())
        throw malformed("the entry " + excerpt(entry));
      add_entry(entry[0], entry[1]);
    }
  }
}

void LabelIndex::add(const std::string& name, Label label) {
  if (!labels_.empty() && length_of(label) != length_of(labels_.begin()->second)) {
    throw UserError(
        "dataset.json gives {} another kind of label than {}. Make all class numbers, or all lists of one "
        "length.",
        name, labels_.begin()->first);
  }
  const auto* number = std::get_if<int64_t>(&label);
  dim_ = std::max(dim_, number != nullptr ? *number + 1 : length_of(label));
  if (const Label* known = find(name); known != nullptr && *known != label) {
    throw UserError("dataset.json gives {} two different labels. Remove one.", name);
  }
  labels_.emplace(name, std::move(label));
}

std::vector<std::string> LabelIndex::add_subfolders(std::span<const std::string_view> names) {
  std::string_view shared = names.empty() ? "" : folder_of(names.front());
  for (const std::string_view name : names) {
    shared = folder_of({shared.begin(), std::ranges::mismatch(shared, name).in1});
  }
  std::map<std::string_view, std::vector<std::string_view>> members;
  for (const std::string_view name : names) {
    const size_t end = name.find('/', shared.size());
    if (end != std::string_view::npos)
      members[name.substr(shared.size(), end - shared.size())].push_back(name);
  }
  std::vector<std::string> classes;
  for (const auto& [folder, files] : members) {
    for (const std::string_view name : files) add(std::string(name), std::ssize(classes));
    classes.emplace_back(folder);
  }
  return classes;
}

const Label* LabelIndex::find(const std::string& name) const {
  const auto found = labels_.find(name);
  return found == labels_.end() ? nullptr : &found->second;
}

void LabelIndex::report_strays(std::span<const std::string_view> names, Faults& faults) const {
  for (const auto& [name, label] : labels_) {
    if (!std::ranges::binary_search(names, std::string_view(name))) {
      faults.add(name, "dataset.json labels it, but there is no such picture");
    }
  }
}

}  // namespace topgan::data
