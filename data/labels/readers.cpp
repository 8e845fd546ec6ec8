#include "data/labels/readers.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/unicode.h"

namespace topgan::data {

std::string decode(std::string_view bytes, const std::string& encoding, const std::string& name) {
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0")) {  // .xlsx and .ods, or .xls.
    throw UserError("{} is a workbook or an archive. Save the sheet as \"CSV UTF-8\", and give that file.",
                    name);
  }
  std::string text;
  try {
    text = to_utf8(bytes, encoding.empty() ? "UTF-8" : encoding);
  } catch (const UserError& error) {
    throw UserError(
        "Cannot read {}: {}. Save it as \"CSV UTF-8\", or name its encoding, as in --labels-encoding=CP1252 "
        "or "
        "--labels-encoding=UTF-16.",
        name, error.what());
  }
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

void read_label_file(std::string_view text, const std::string& column, const PictureFinder& pictures,
                     LabelSource& source, LabelRows& rows) {
  if (const size_t nul = text.find('\0'); nul != std::string_view::npos) {
    throw UserError(
        "Line {} of {} holds a NUL character. Remove it, or if the file is UTF-16, add "
        "--labels-encoding=UTF-16.",
        1 + std::ranges::count(text.substr(0, nul), '\n'), source.name);
  }
  const std::string extension = lower_case(std::filesystem::path(source.name).extension().native());
  const bool is_json = extension.find("json") != std::string::npos || trimmed(text).starts_with("{\"");
  (is_json ? read_json : read_table)(text, column, pictures, source, rows);
}

}  // namespace topgan::data
