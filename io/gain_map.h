#pragma once

#include <string_view>

namespace topgan::io {

// Of a HEIF file. Photos with an HDR gain map, as from iOS 18, have the brand "tmap".
inline bool has_gain_map(std::string_view contents) {
  constexpr size_t kBytesOfBrands = 128;
  return contents.substr(0, kBytesOfBrands).find("tmap") != std::string_view::npos;
}

}  // namespace topgan::io
