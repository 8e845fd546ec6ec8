#pragma once

#include <array>
#include <cstdint>

namespace topgan::inference {

// Kurt Spencer's OpenSimplex noise in the plane, with the values that Python's `opensimplex` gives for a
// seed. It is smooth, lies within (−1, 1), and changes over about one unit.
class SimplexNoise {
 public:
  explicit SimplexNoise(int64_t seed);
  double operator()(double x, double y) const;

 private:
  std::array<uint8_t, 256> permutation_{};
};

}  // namespace topgan::inference
