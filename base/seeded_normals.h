#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace topgan {

// numpy.random.RandomState(seed).randn(count).
std::vector<double> seeded_normals(uint32_t seed, size_t count);

}  // namespace topgan
