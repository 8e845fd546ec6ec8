#include "base/random.h"

#include <numeric>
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

}  // namespace topgan
