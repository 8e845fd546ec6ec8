// Forms of text in which names can be compared. Text that is not UTF-8 comes back as it is.
#pragma once

#include <string>
#include <string_view>

namespace topgan {

// Unicode's composed form. macOS stores é as e and an accent.
std::string to_nfc(std::string_view text);

// The same, and alike for texts that differ only by case.
std::string fold_case(std::string_view text);

// Without the white space at its ends, which includes the no-break space of spreadsheets.
std::string_view trimmed(std::string_view text);

}  // namespace topgan
