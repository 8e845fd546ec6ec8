#include "base/seeded_normals.h"

#include <cmath>
#include <random>

namespace topgan {
namespace {

// In [−1, 1), from 53 random bits.
double signed_uniform(std::mt19937& bits) {
  const uint64_t high = bits() >> 5;
  const uint64_t low = bits() >> 6;
  return std::ldexp(static_cast<double>((high << 26) | low), -52) - 1;
}

}  // namespace

// Marsaglia's polar method, handing out the second value of each pair first.
std::vector<double> seeded_normals(uint32_t seed, size_t count) {
  std::mt19937 bits(seed);
  std::vector<double> normals;
  while (normals.size() < count) {
    const double x = signed_uniform(bits);
    const double y = signed_uniform(bits);
    const double square = (x * x) + (y * y);
    if (square >= 1 || square == 0) continue;
    const double scale = std::sqrt(-2 * std::log(square) / square);
    normals.insert(normals.end(), {scale * y, scale * x});
  }
  normals.resize(count);
  return normals;
}

}  // namespace topgan
