#include "io/json.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/unicode.h"
#include "data/labels/columns.h"
#include "data/labels/label.h"
#include "data/labels/readers.h"
#include "io/lines.h"

namespace topgan::data {
namespace {

using nlohmann::json;

// Calls its argument with each record and its line, until that returns false.
using Records = std::function<void(const std::function<bool(const json&, int64_t)>&)>;

std::string shown(const json& value) { return excerpt(io::json_text(value)); }

std::optional<WrittenLabel> parse_label(const json& value) {
  if (value.is_number()) {
    const auto number = value.get<double>();
    if (number < 0 || number >= kMaxLabelDim || number != std::floor(number)) return {};
    return static_cast<int64_t>(number);
  }
  if (value.is_string()) {
    const std::string_view name = trimmed(value.get_ref<const std::string&>());
    return name.empty() ? WrittenLabel(NoLabel{}) : ClassName{std::string(name)};
  }
  if (!value.is_array() || value.empty() || std::ssize(value) > kMaxLabelDim) return {};
  std::vector<float> vector;
  for (const json& item : value) {
    if (!item.is_number() || std::abs(item.get<double>()) > std::numeric_limits<float>::max()) return {};
    vector.push_back(item.get<float>());
  }
  return vector;
}

LabelRow with_label(LabelRow row, const json& value) {
  std::optional<WrittenLabel> label = parse_label(value);
  if (!label) {
    throw UserError(
        "In {}, {} has the label {}. A label must be a whole number from 0 to {}, a name in quotes, or a "
        "list of numbers.",
        row.place(), excerpt(row.file), shown(value), kMaxLabelDim - 1);
  }
  row.label = *std::move(label);
  return row;
}

void read_document(const json& document, LabelSource& source, LabelRows& rows) {
  const auto malformed = [&](std::string_view found) {
    return UserError("{} has {}. It must be {{\"labels\": [[\"a.png\", 0], ...]}} or {{\"labels\": null}}.",
                     source.name, found);
  };
  source.is_dataset_json = true;
  if (!document.contains("labels")) throw malformed("no \"labels\"");
  const json& entries = document["labels"];
  if (entries.is_object()) {
    for (const auto& [file, value] : entries.items()) add_row(rows, with_label({file, {}, &source}, value));
  } else {
    for (const json& entry : entries) {
      if (!entry.is_array() || entry.size() != 2 || !entry[0].is_string())
        throw malformed("the entry " + shown(entry));
      add_row(rows, with_label({entry[0].get<std::string>(), {}, &source}, entry[1]));
    }
  }

  const auto names = document.find("class_names");
  if (names == document.end() || names->is_null()) return;
  if (!names->is_array() || std::ssize(*names) > kMaxLabelDim ||
      !std::all_of(names->begin(), names->end(), std::mem_fn(&json::is_string))) {
    throw UserError("{} has the \"class_names\" {}. They must be a list of up to {} names in quotes.",
                    source.name, shown(*names), kMaxLabelDim);
  }
  names->get_to(source.class_names);
}

// A file's name may be a number, as an id is.
std::string file_name_in(const json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_number_integer() ? value.dump() : "";
}

// The first records as a table, with their keys for a header.
std::pair<std::vector<std::string>, std::vector<io::CsvRow>> head_of(const Records& records,
                                                                     const std::string& name) {
  std::vector<std::string> keys;
  std::map<std::string, size_t> columns;
  std::vector<io::CsvRow> head;
  records([&](const json& record, int64_t line) {
    if (!record.is_object()) return false;
    io::CsvRow& row = head.emplace_back(io::CsvRow{line});
    for (const auto& [key, value] : record.items()) {
      const auto [column, is_new] = columns.try_emplace(key, keys.size());
      if (is_new) keys.push_back(key);
      if (keys.size() > io::kMaxColumns) {
        throw UserError("{} is past the limit of {} keys. Remove some.", name, io::kMaxColumns);
      }
      row.cells.resize(keys.size());
      row.cells[column->second] = file_name_in(value);
    }
    return head.size() < kHeadRows;
  });
  return {std::move(keys), std::move(head)};
}

// Each record is an object, or else each is a pair of a file name and a label.
void read_records(const Records& records, const ColumnFinder& finder, LabelSource& source, LabelRows& rows) {
  const auto [keys, head] = head_of(records, source.name);
  std::string file_key;
  if (!keys.empty()) {
    const Columns columns = finder.find_columns(keys, head);
    file_key = keys[columns.file];
    source.column = keys[columns.label];
  }
  const bool has_keys = !keys.empty();
  if (!has_keys && !finder.wanted.empty()) {
    throw NoLabelColumn("{} has no column called {}. Make each record an object with that key and file_name.",
                        source.name, excerpt(finder.wanted));
  }
  records([&](const json& record, int64_t line) {
    LabelRow row{"", {}, &source, line};
    if (has_keys ? !record.is_object() : !record.is_array() || record.size() != 2) {
      throw UserError(
          R"(The record {} in {} is not of the form {{"file_name": "a.png", "label": 0}}. Correct it there.)",
          shown(record), row.place());
    }
    const auto file = has_keys ? record.find(file_key) : record.begin();
    const auto label = has_keys ? record.find(source.column) : record.begin() + 1;
    if (file != record.end()) row.file = file_name_in(*file);
    add_row(rows,
            label == record.end() || label->is_null() ? std::move(row) : with_label(std::move(row), *label));
    return true;
  });
}

Records lines_of(std::string_view text, const std::string& name) {
  return [text, &name](const auto& visit) {
    std::string_view rest = text;
    for (int64_t number = 1; !rest.empty(); ++number) {
      const std::string_view line = trimmed(io::take_line(rest));
      if (line.empty()) continue;
      const std::string place = fmt::format("Line {} of {}", number, name);
      if (line.size() > io::kMaxRowBytes) {
        throw UserError("{} is past the limit of {} MiB for a row. Shorten it.", place,
                        io::kMaxRowBytes >> 20);
      }
      if (!visit(io::parse_json(line, place), number)) return;
    }
  };
}

// By the contents, since pandas writes JSON lines to .json, and others write one array to .jsonl.
bool has_record_lines(std::string_view text) {
  text = trimmed(text);
  const std::string_view first = io::take_line(text);
  return first.empty() || (!text.empty() && json::accept(first.substr(0, io::kMaxRowBytes)));
}

}  // namespace

void read_json(std::string_view text, const std::string& column, const PictureFinder& pictures,
               LabelSource& source, LabelRows& rows) {
  const ColumnFinder finder{pictures, source, column};
  if (has_record_lines(text)) return read_records(lines_of(text, source.name), finder, source, rows);
  const json document = io::parse_json(text, source.name);
  const bool is_list = document.is_array() && (document.empty() || document[0].is_structured());
  const auto labels = document.find("labels");
  // A single record may have a column called labels, but then it has a file name beside it.
  if (labels != document.end() && (labels->is_structured() || labels->is_null()) &&
      !document.contains("file_name")) {
    return read_document(document, source, rows);
  }
  const std::span<const json> records =
      is_list ? std::span(document.get_ref<const json::array_t&>()) : std::span(&document, 1);
  read_records(
      [&](const auto& visit) {
        for (const json& record : records) {
          if (!visit(record, 0)) return;
        }
      },
      finder, source, rows);
}

void read_dataset_json(std::string_view text, LabelSource& source, LabelRows& rows) {
  read_document(io::parse_json(text, source.name), source, rows);
}

}  // namespace topgan::data
