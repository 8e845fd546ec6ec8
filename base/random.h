#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace topgan {

// The Philox key of one use of a seed. Each purpose gets numbers that are independent of all others.
uint64_t random_key(uint64_t seed, std::string_view purpose);

// The numbers 0 … count − 1 in an order that depends only on the key and the pass.
std::vector<int64_t> random_permutation(int64_t count, uint64_t key, uint64_t pass = 0);

// numpy.random.RandomState(seed).randn(count).
std::vector<double> seeded_normals(uint32_t seed, size_t count);

}  // namespace topgan
