#pragma once

#include <cstdint>

namespace topgan::data {

// The rules by which files become pictures and labels. A run keeps those that it began with.
//
// Version 1 ignores colour profiles, can't read HEIC or AVIF, takes labels only from dataset.json and
// subfolders, and matches their names byte for byte. docs/data.md describes version 2.
inline constexpr int64_t kDataVersion = 2;

}  // namespace topgan::data
