#include "base/random.h"

#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "base/philox.h"

namespace topgan {
namespace {

uint64_t random_bits(uint64_t key, uint64_t first, uint64_t second) {
  const Bits128 bits = philox(key, {static_cast<uint32_t>(first), static_cast<uint32_t>(first >> 32),
                                    static_cast<uint32_t>(second), static_cast<uint32_t>(second >> 32)});
  return uint64_t{bits.a} << 32 | bits.b;
}

}  // namespace

uint64_t random_key(uint64_t seed, std::string_view purpose) {
  uint64_t key = seed;
  for (const char letter : purpose) key = random_bits(key, static_cast<unsigned char>(letter), 0);
  return key;
}

// std::shuffle differs between standard libraries, and a run must continue the same on any of them.
std::vector<int64_t> random_permutation(int64_t count, uint64_t key, uint64_t pass) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t last = count - 1; last > 0; --last) {
    std::swap(order[last], order[random_bits(key, last, pass) % (last + 1)]);
  }
  return order;
}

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
