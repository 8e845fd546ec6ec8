#include "inference/simplex_noise.h"

#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

namespace topgan::inference {

// A Fisher–Yates shuffle, driven by Knuth's MMIX generator.
SimplexNoise::SimplexNoise(int64_t seed) {
  std::linear_congruential_engine<uint64_t, 6364136223846793005U, 1442695040888963407U, 0> random(seed);
  random.discard(3);
  std::iota(permutation_.begin(), permutation_.end(), 0);
  for (int64_t left = std::ssize(permutation_); left > 0; --left) {
    const int64_t pick = ((static_cast<int64_t>(random()) % left) + left + 31) % left;
    std::swap(permutation_[pick], permutation_[left - 1]);
  }
}

// Each point of a triangular lattice adds a ramp in one of eight directions, which fades out towards its
// neighbours.
double SimplexNoise::operator()(double x, double y) const {
  constexpr double kToLattice = (std::numbers::inv_sqrt3 - 1) / 2;
  constexpr double kFromLattice = (std::numbers::sqrt3 - 1) / 2;
  constexpr double kSquaredReach = 2;
  constexpr double kAmplitude = 47;
  const auto column = static_cast<int64_t>(std::floor(x + ((x + y) * kToLattice)));
  const auto row = static_cast<int64_t>(std::floor(y + ((x + y) * kToLattice)));
  double sum = 0;
  for (int64_t i = column - 1; i <= column + 2; ++i) {
    for (int64_t j = row - 1; j <= row + 2; ++j) {
      const double dx = x - (i + ((i + j) * kFromLattice));
      const double dy = y - (j + ((i + j) * kFromLattice));
      const double nearness = kSquaredReach - (dx * dx) - (dy * dy);
      if (nearness <= 0) continue;
      const int bits = permutation_[(permutation_[i & 0xFF] + j) & 0xFF];
      const double along_x = ((bits & 2) != 0 ? 2 : 5) * ((bits & 4) != 0 ? -dx : dx);
      const double along_y = ((bits & 2) != 0 ? 5 : 2) * ((bits & 8) != 0 ? -dy : dy);
      sum += std::pow(nearness, 4) * (along_x + along_y);
    }
  }
  return sum / kAmplitude;
}

}  // namespace topgan::inference
