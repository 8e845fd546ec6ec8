#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "io/image.h"

namespace topgan::testing {

inline int largest_difference(const io::Image& a, const io::Image& b) {
  EXPECT_EQ(a.shape(), b.shape());
  int largest = 0;
  for (size_t i = 0; i < std::min(a.pixels.size(), b.pixels.size()); ++i)
    largest = std::max(largest, std::abs(a.pixels[i] - b.pixels[i]));
  return largest;
}

}  // namespace topgan::testing
