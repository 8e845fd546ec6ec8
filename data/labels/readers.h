// The formats of label files. Each reader adds rows that point to `source`, and throws UserError.
#pragma once

#include "data/labels/picture_finder.h"
#include "data/labels/rows.h"

namespace topgan::data {

// A label file's bytes as UTF-8, without a byte order mark. An empty `encoding` is UTF-8.
std::string decode(std::string_view bytes, const std::string& encoding, const std::string& name);

// By read_table or read_json. `column` is the name of the labels' column, or empty for the likeliest.
void read_label_file(std::string_view text, const std::string& column, const PictureFinder& pictures,
                     LabelSource& source, LabelRows& rows);

// CSV or TSV.
void read_table(std::string_view text, const std::string& column, const PictureFinder& pictures,
                LabelSource& source, LabelRows& rows);

// A dataset.json, JSON lines, or one array of the records that JSON lines would have.
void read_json(std::string_view text, const std::string& column, const PictureFinder& pictures,
               LabelSource& source, LabelRows& rows);

// {"labels": [["a.png", 0], ...], "class_names": [...]}.
void read_dataset_json(std::string_view text, LabelSource& source, LabelRows& rows);

}  // namespace topgan::data
